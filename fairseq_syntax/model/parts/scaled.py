"""A linear layer for recursions over trees, whose states can grow with each level."""

from collections.abc import Callable, Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.model.kernels.steps import StepProducts


class ScaledLinear(nn.Linear):
    """Computes scale * (W x + b).

    It can learn the same maps as a plain layer, but starts smaller, and Adam moves it that much more slowly.
    """

    def __init__(self, in_features: int, out_features: int, scale: float) -> None:
        super().__init__(in_features, out_features)
        self.scale = scale

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * self.scale

    def in_steps(self, sizes: Sequence[int], like: Tensor) -> Callable[[int, Tensor], Tensor]:
        """Return this map for use in a loop, in the precision that autocast would give it on vectors like `like`."""
        bias = F.linear(like.new_zeros(1, 1), like.new_zeros(self.out_features, 1), self.bias)
        products = StepProducts(self.weight.T, bias.expand(sum(sizes), -1), sizes)
        return lambda step, x: products(step, x) * self.scale
