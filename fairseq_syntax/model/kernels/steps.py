"""Products inside a loop, with the gradient of their matrix left to one large product after it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fairseq_syntax.model.kernels.products import Product, linear, packed_for_loop


class StepProducts:
    """Step t computes `offsets[t] + x_t @ matrix`, where x_t is known only once the earlier steps are done.

    Autograd would make and add a whole gradient of the matrix at each step. But the gradient of a step's result is
    that of its offset, so all of them arrive together, and meet all the inputs in one product.
    """

    def __init__(self, matrix: Tensor, offsets: Tensor, sizes: Sequence[int]) -> None:
        """`matrix` is [in, out] and `offsets` is [rows, out], or each is a batch of those.

        `sizes` splits the rows into steps. Every step must be run.
        """
        self.matrix = matrix.detach().to(offsets.dtype)  # under autocast, cast once
        self.inputs: dict[int, Tensor] = {}
        if matrix.requires_grad and torch.is_grad_enabled():
            offsets = _GatherGradient.apply(offsets, matrix, self.inputs)
        self.offsets = offsets.split_with_sizes(list(sizes), -2)
        self.multiply = torch.addmm if matrix.dim() == 2 else torch.baddbmm
        self.packed: list[Product] = []  # for the forward and the backward pass
        if matrix.dim() == 2 and sizes:
            rows = sum(sizes) // len(sizes)
            self.packed = [packed for each in (self.matrix.T, self.matrix) if (packed := packed_for_loop(each, rows))]

    def __call__(self, step: int, x: Tensor) -> Tensor:
        """[sizes[step], in] -> [sizes[step], out]"""
        x = x.to(self.matrix.dtype)
        self.inputs[step] = x.detach()
        if self.packed and len(x):
            return _PackedStep.apply(self.offsets[step], x, *self.packed)
        return self.multiply(self.offsets[step], x, self.matrix)


class _PackedStep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, offset: Tensor, x: Tensor, product: Product, backward_product: Product) -> Tensor:
        ctx.product = backward_product
        return product(x).add_(offset)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return gradient, ctx.product(gradient), None, None


class _GatherGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, offsets: Tensor, matrix: Tensor, inputs: dict[int, Tensor]) -> Tensor:
        ctx.inputs = inputs  # empty now; the loop fills it before the backward pass
        return offsets.view_as(offsets)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs = torch.cat([ctx.inputs[step] for step in sorted(ctx.inputs)], -2)
        # Transposed twice, because the matrices are transposed weights, whose gradients need no copy this way.
        return gradient, (linear(gradient.T, inputs.T) if inputs.dim() == 2 else gradient.mT @ inputs).mT, None
