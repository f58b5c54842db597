"""What the passes of an update add up. It is one buffer, so several devices sum it in one call."""

from collections.abc import Sequence

import torch
from torch import Tensor

MULTIPLE = 64  # each gradient starts at such a place, so that the kernels can read several numbers at once
COUNTS = ("loss", "nll_loss", "ntokens", "nsentences", "sample_size")  # the keys of the criterion's log
SECONDS = "seconds"  # of training so far, summed over the devices


class Totals:
    def __init__(self, weights: Sequence[Tensor], further_counts: Sequence[str] = ()) -> None:
        names = [*COUNTS, *further_counts, SECONDS]
        sizes = [weight.numel() + -weight.numel() % MULTIPLE for weight in weights]
        self.buffer = torch.zeros(sum(sizes) + len(names), device=weights[0].device)
        self.gradient, self.counts = self.buffer.split([sum(sizes), len(names)])
        parts = zip(self.gradient.split(sizes), weights, strict=True)
        self.gradients = [part[: weight.numel()].view_as(weight) for part, weight in parts]
        self.count = dict(zip(names, self.counts.unbind(), strict=True))
