"""The forward and backward passes over one batch, which add to the update's totals."""

from functools import partial
from typing import Any

import torch

from fairseq_syntax.common.cuda_graphs.buffers import Arena
from fairseq_syntax.common.cuda_graphs.check import Written
from fairseq_syntax.common.cuda_graphs.replays import GraphsSetting, Replays
from fairseq_syntax.model.architectures.model import SyntaxModel
from fairseq_syntax.model.batches.fixed_batches import FixedBatch
from fairseq_syntax.model.kernels.choice import TOLERANCES
from fairseq_syntax.training.criterion import FusedCriterion
from fairseq_syntax.training.graphed.totals import Totals
from fairseq_syntax.training.objectives import log_keys

MOST_GRAPHS = 256
COUNT_TOLERANCE = 1e-3


class Passes:
    def __init__(self, model: SyntaxModel, criterion: FusedCriterion, bfloat16: bool, choice: GraphsSetting) -> None:
        self.model, self.criterion, self.bfloat16, self.choice = model, criterion, bfloat16, choice
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.reached: set[int] = set()  # the places of the weights that have had a gradient
        self.further_counts = log_keys(model.objectives.by_name)
        self.totals = Totals(self.weights, self.further_counts)
        self.arena, self.replays = Arena(), Replays("training", choice)

    def add(self, batch: FixedBatch) -> None:
        """Add the batch's gradient and counts to the totals. Running out of memory adds nothing."""
        if self.replays.is_on and len(self.replays.graphs) > MOST_GRAPHS:
            self.replays.give_up(f"its batches have over {MOST_GRAPHS} shapes, as when a feed declares no `axes`")
        if self.replays.is_on and batch["is_planned"]:
            data, sample = self.arena.place(batch["layout"], self.totals.buffer.device)
            data.copy_(batch["bytes"], non_blocking=True)
            self.replays.run(batch["layout"], partial(self.run, sample), self._written)
            return
        if self.replays.is_on:
            self.choice.fall_back("a batch of rare length", "it fits none of the epoch's shapes")
        self.run(self.on_device(batch))

    def on_device(self, batch: FixedBatch) -> dict[str, Any]:
        return batch["layout"].views(batch["bytes"].to(self.totals.buffer.device, non_blocking=True))

    def run(self, sample: dict[str, Any]) -> None:
        with torch.autocast("cuda", torch.bfloat16, enabled=self.bfloat16):
            loss, _, log = self.criterion(self.model, sample)
        gradients = torch.autograd.grad(loss, self.weights, allow_unused=True)
        found = {place: gradient for place, gradient in enumerate(gradients) if gradient is not None}
        self.reached |= found.keys()
        # The criterion's own counts are those of the padded batch, and a graph would freeze them.
        present = sample["target"].ne(self.criterion.padding_idx)
        tokens, sentences = present.sum(), present.any(1).sum()
        counts = [log["loss"], log["nll_loss"], tokens, sentences, sentences if self.criterion.sentence_avg else tokens]
        counts += [log[key] for key in self.further_counts]
        torch._foreach_add_(
            [*(self.totals.gradients[place] for place in found), self.totals.counts[: len(counts)]],
            [*(gradient.contiguous() for gradient in found.values()), torch.stack([each.float() for each in counts])],
        )

    def _written(self) -> Written:
        """Atomic sums make a gradient differ a little from run to run."""
        tolerance = TOLERANCES[torch.bfloat16 if self.bfloat16 else torch.float32]
        # Where two answers tie, rounding decides whether one counts as correct.
        counts = [count for key, count in self.totals.count.items() if not key.endswith(" correct")]
        return [(self.totals.gradient, tolerance), *((count, COUNT_TOLERANCE) for count in counts)]
