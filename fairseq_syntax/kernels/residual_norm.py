"""Dropout, the residual sum and the layer norm between two blocks of the Transformer."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_syntax.kernels.base import Kernel, Setting, triton_programs

EPSILON = 1e-5  # the same as in nn.LayerNorm


def draw_seed() -> int:
    """Draw a seed from the host's generator, which fairseq seeds for each update and checkpointing restores."""
    return int(torch.randint(2**31 - 1, ()))


class ResidualNorm(Kernel):
    name = "dropout, residual and norm"
    devices = ("cuda",)
    # On an H100 the fused Transformer is slower than the plain one, and this kernel has most of its Triton launches.
    only_on_request = True

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        self.dim = dim

    def forward(
        self, residual: Tensor, x: Tensor, weight: Tensor, bias: Tensor, rate: float, seed: int
    ) -> tuple[Tensor, Tensor]:
        """Return `residual + dropout(x)` and its layer norm, both [..., dim] and in the type of the norm's weights."""
        return _ResidualNorm.apply(residual.contiguous(), x.contiguous(), weight, bias, rate, seed)

    def reference(  # type: ignore[override]
        self, residual: Tensor, x: Tensor, weight: Tensor, bias: Tensor, rate: float, seed: int
    ) -> tuple[Tensor, Tensor]:
        """Take the mask from the fused form, which alone knows what a seed drops, and check that its share is right."""
        kept = self(torch.zeros_like(x), torch.ones_like(x), weight, bias, rate, seed)[0] > 0
        if abs(kept.float().mean().item() - (1 - rate)) > 3 / x.numel() ** 0.5:  # six standard deviations or more
            raise ValueError("dropout keeps the wrong share")
        total = residual + x * kept / (1 - rate)
        return total, F.layer_norm(total, [self.dim], weight, bias, EPSILON)

    def example(self, setting: Setting) -> tuple[Any, ...]:
        weight, bias = (setting.random(self.dim, dtype=setting.weights) for _ in range(2))
        return setting.random(19, self.dim, dtype=setting.weights), setting.random(19, self.dim), weight, bias, 0.25, 7


class _ResidualNorm(torch.autograd.Function):
    """The mask is not stored: the backward pass draws it again from the seed."""

    @staticmethod
    def forward(
        ctx: Any, residual: Tensor, x: Tensor, weight: Tensor, bias: Tensor, rate: float, seed: int
    ) -> tuple[Tensor, Tensor]:
        ctx.programs, ctx.dropout = triton_programs("residual_norm", x), (rate, seed)
        ctx.dtypes = residual.dtype, x.dtype
        total, normalized = ctx.programs.forward(residual, x, weight, bias, rate, seed)
        ctx.save_for_backward(total, weight)
        ctx.set_materialize_grads(False)  # after a block that normalizes last, nothing reads the sum
        return total, normalized

    @staticmethod
    def backward(ctx: Any, to_total: Tensor | None, to_normalized: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.programs.backward(*ctx.saved_tensors, to_total, to_normalized, *ctx.dtypes, *ctx.dropout)
        return *gradients, None, None
