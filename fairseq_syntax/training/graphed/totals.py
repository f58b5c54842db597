"""What the passes of an update add up. It is one buffer, so several devices sum it in one call."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

MULTIPLE = 64  # each gradient starts at such a place, so that the kernels can read several numbers at once


class Counts(NamedTuple):
    loss: float
    nll_loss: float
    ntokens: float
    nsentences: float
    sample_size: float
    seconds: float  # of training so far, summed over the devices


class Totals:
    def __init__(self, weights: Sequence[Tensor]) -> None:
        sizes = [weight.numel() + -weight.numel() % MULTIPLE for weight in weights]
        self.buffer = torch.zeros(sum(sizes) + len(Counts._fields), device=weights[0].device)
        self.gradient, self.counts = self.buffer.split([sum(sizes), len(Counts._fields)])
        parts = zip(self.gradient.split(sizes), weights, strict=True)
        self.gradients = [part[: weight.numel()].view_as(weight) for part, weight in parts]
        self.count = dict(zip(Counts._fields, self.counts.unbind(), strict=True))
