"""Matrix products, by the faster of the two libraries that torch has on a CPU."""

import math
import platform
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Product = Callable[[Tensor], Tensor]  # an affine map with its weights: [..., in] -> [..., out]

HAS_TWO_LIBRARIES = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
HAS_WIDE_ONEDNN = HAS_TWO_LIBRARIES and torch.backends.cpu.get_cpu_capability() == "AVX512"
CPU_INFO = Path("/proc/cpuinfo")
IS_INTEL = "GenuineIntel" in (CPU_INFO.read_text() if CPU_INFO.exists() else platform.processor())
# torch gives float32 to MKL, which leaves AVX-512 unused on AMD processors. On Intel's, and with AVX2 alone, MKL is
# the faster for weights that change at every step.
PREFERS_ONEDNN = HAS_WIDE_ONEDNN and not IS_INTEL
# oneDNN builds a kernel for each new shape, which a product of fewer multiplications cannot repay.
LEAST_FOR_ONEDNN = 2**24


def onednn_is_faster(weight: Tensor) -> bool:
    return PREFERS_ONEDNN and weight.is_cpu and weight.dtype == torch.float32


def packing_is_faster(weight: Tensor) -> bool:
    """Tell whether it pays to reorder a float32 weight for oneDNN, if it then serves a whole search."""
    return HAS_WIDE_ONEDNN and weight.is_cpu and weight.dtype == torch.float32


def rows_for_narrow_packing(weight: Tensor) -> float:
    """Return up to how many rows a reordered float32 weight is the faster on an AMD processor with AVX2 alone.

    There MKL takes up to twice as long to multiply a few rows by a large weight.
    """
    if IS_INTEL or not (HAS_TWO_LIBRARIES and weight.is_cpu and weight.dtype == torch.float32):
        return 0
    return math.inf if weight.numel() >= 2**23 else 48 if weight.numel() >= 2**20 else 0


def _goes_to_onednn(x: Tensor, weight: Tensor) -> bool:
    return onednn_is_faster(weight) and x.dtype == weight.dtype and x.numel() * len(weight) >= LEAST_FOR_ONEDNN


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # Given a slice of a matrix, oneDNN silently takes its reference kernel, which is hundreds of times slower.
    if not (weight.is_mkldnn or weight.is_contiguous() or weight.T.is_contiguous()):
        weight = weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `F.linear` with the faster library, outside autograd."""
    return onednn_linear(x, weight, bias) if _goes_to_onednn(x, weight) else F.linear(x, weight, bias)


def add_linear(total: Tensor, x: Tensor, weight: Tensor) -> None:
    """Add `linear(x, weight)` to `total`, where possible without a tensor in between."""
    if x.dtype == total.dtype and not _goes_to_onednn(x, weight):
        total.addmm_(x, weight.T)
    else:
        total += linear(x, weight)


def differentiable_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `F.linear` with the faster library, under autograd."""
    if _goes_to_onednn(x, weight) and not torch.is_autocast_enabled("cpu"):
        return _Linear.apply(x, weight, bias)
    return F.linear(x, weight, bias)


class Linear(nn.Linear):
    """An `nn.Linear` that multiplies with the faster library."""

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return differentiable_linear(x, self.weight, self.bias)


def packed_for_loop(weight: Tensor, rows: int) -> Product | None:
    """Pack a weight [out, in] for a loop that multiplies about `rows` rows at each step, if that pays here."""
    if not onednn_is_faster(weight) or rows * weight.numel() < LEAST_FOR_ONEDNN:
        return None
    return partial(onednn_linear, weight=torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), rows))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return onednn_linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        rows = gradient.reshape(-1, len(weight))
        return (
            onednn_linear(gradient, weight.T) if for_x else None,
            onednn_linear(rows.T, x.reshape(len(rows), -1).T) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )
