"""Clipping and Adam's step on the totals, with all that changes from update to update on the device."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_syntax.common.cuda_graphs.check import Written
from fairseq_syntax.common.cuda_graphs.replays import GraphsSetting, Replays
from fairseq_syntax.training.graphed.totals import Totals
from fairseq_syntax.training.optimizer import FusedAdam
from fairseq_syntax.training.parser_rate import ParserRate

MOST_UNREAD = 256  # updates, whose outcomes the device keeps until the host reads them
TOLERANCE = 1e-7  # a replay does the same arithmetic in the same order


class Outcome(NamedTuple):
    counts: dict[str, float]
    norm: float  # of the gradient, before clipping


class OptimizerStep:
    """After a gradient that is not finite, neither that step nor any later one changes a weight."""

    def __init__(
        self,
        optimizer: FusedAdam,
        parser_rate: ParserRate,
        weights: Sequence[Tensor],
        totals: Totals,
        clip_norm: float,
        choice: GraphsSetting,
    ) -> None:
        self.optimizer, self.weights, self.totals, self.clip_norm = optimizer, weights, totals, clip_norm
        self.parser_rate = parser_rate
        zeros = totals.buffer.new_zeros
        self.rate, self.diverged = zeros(()), zeros(())
        self.outcomes, self.row = zeros(MOST_UNREAD, len(totals.counts) + 1), zeros(1, dtype=torch.long)
        self.replays = Replays("the optimizer", choice)

    def take(self, places: Sequence[int]) -> None:
        """Update the weights at these places at the optimizer's present rate, and empty the totals."""
        if len(places) not in self.replays.graphs:
            for place in places:  # or a capture would make the moments
                self.optimizer.moments(self.weights[place])
        self.rate.fill_(self.optimizer.get_lr())
        self.replays.run(len(places), partial(self._run, places), partial(self._written, places))
        self.optimizer.count_updates(1)

    def read(self, count: int) -> list[Outcome]:
        """Wait for the device, and return the outcomes of the last `count` steps. They are read only once."""
        rows = self.outcomes[:count].tolist()
        self.row.zero_()
        return [Outcome(dict(zip(self.totals.count, counts, strict=True)), norm) for *counts, norm in rows]

    def _run(self, places: Sequence[int]) -> None:
        size = self.totals.count["sample_size"].clamp(min=1)
        norm = torch.linalg.vector_norm(self.totals.gradient) / size
        self.diverged.masked_fill_(~norm.isfinite(), 1)
        divisor = size * ((norm + 1e-6) / self.clip_norm).clamp(min=1) if self.clip_norm > 0 else size
        weights, gradients = ([tensors[place] for place in places] for tensors in (self.weights, self.totals.gradients))
        with self.parser_rate.applied(self.optimizer):
            self.optimizer.step_on_device(weights, gradients, divisor, self.rate, self.diverged)
        self.outcomes.index_copy_(0, self.row, torch.cat([self.totals.counts, norm[None]])[None])
        self.row += 1
        self.totals.buffer.zero_()

    def _written(self, places: Sequence[int]) -> Written:
        weights = [self.weights[place] for place in places]
        moments = [tensor for weight in weights for tensor in self.optimizer.moments(weight).values()]
        own = [self.totals.buffer, self.diverged, self.outcomes, self.row]
        return [(tensor, TOLERANCE) for tensor in (*weights, *moments, *own)]
