"""Keeps a method's linear maps from outrunning the gate in front of them."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize


class Scaled(nn.Module):
    def __init__(self, scale: float) -> None:
        super().__init__()
        self.scale = scale

    def forward(self, stored: Tensor) -> Tensor:
        return stored * self.scale


@torch.no_grad()
def equalize_pace(module: nn.Module) -> None:
    """Store each linear map's weights times the root of its input size. What the module computes stays the same.

    Adam moves every stored number by about its rate, however small the gradient. While the gate is nearly shut,
    nothing resists such steps, and a few of them turn a wide matrix into one of low rank, which forgets the syntax.
    Stored at a size of about 1, the weights change by a share of themselves that does not grow with the width.
    """
    enlarged: set[int] = set()  # a weight may serve in two maps
    for linear in list(_linear_maps(module)):
        scale = linear.in_features**-0.5
        for name, weight in list(linear.named_parameters(recurse=False)):
            if id(weight) not in enlarged:
                enlarged.add(id(weight))
                weight.div_(scale)
            parametrize.register_parametrization(linear, name, Scaled(scale))


def _linear_maps(module: nn.Module) -> Iterator[nn.Linear]:
    if isinstance(module, nn.Linear):
        yield module
    elif not getattr(module, "comes_trained", False):  # such weights must keep their values and their names
        for child in module.children():
            yield from _linear_maps(child)
