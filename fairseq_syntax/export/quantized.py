"""The weights of `export --quantize int8`: a byte for each number of a matrix, and a step for each of its rows."""

import torch
from torch import Tensor

from fairseq_syntax.model.kernels.packing import quantize

STEPS = ":steps"  # after a matrix's name


def quantized(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Quantize each matrix but a method's own, where a few large numbers would take all of a row's levels."""
    stored = dict(weights)
    for name, weight in weights.items():
        if weight.dim() == 2 and weight.is_floating_point() and not name.startswith("encoder.method."):
            stored[name], stored[name + STEPS] = quantize(weight)
    return stored


def dequantized(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name: weight * stored[name + STEPS][:, None] if weight.dtype == torch.int8 and weight.dim() == 2 else weight
        for name, weight in stored.items()
        if not name.endswith(STEPS)
    }
