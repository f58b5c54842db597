"""fairseq's label-smoothed criterion, without the logits of the whole batch."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq import utils
from fairseq.criterions import register_criterion
from fairseq.criterions.label_smoothed_cross_entropy import (
    LabelSmoothedCrossEntropyCriterion,
    LabelSmoothedCrossEntropyCriterionConfig,
)
from fairseq.tasks import FairseqTask
from torch import Tensor, nn

from fairseq_syntax.model.kernels.loss import SmoothedLoss
from fairseq_syntax.model.kernels.products import PREFERS_ONEDNN

ROW_MULTIPLE = 32  # where a CPU's products go to oneDNN, which compiles a kernel for each new shape


@dataclass
class FusedCriterionConfig(LabelSmoothedCrossEntropyCriterionConfig):
    pass


@register_criterion("fused_label_smoothed_cross_entropy", dataclass=FusedCriterionConfig)
class FusedCriterion(LabelSmoothedCrossEntropyCriterion):
    """This criterion takes the flags of `label_smoothed_cross_entropy`, and gives the same loss and gradients."""

    def __init__(
        self,
        task: FairseqTask,
        sentence_avg: bool,
        label_smoothing: float,
        ignore_prefix_size: int = 0,
        report_accuracy: bool = False,
    ) -> None:
        """fairseq fills these arguments from the config, by their names."""
        super().__init__(task, sentence_avg, label_smoothing, ignore_prefix_size, report_accuracy)
        self.kernel = SmoothedLoss(len(task.target_dictionary))

    @property
    def needs_logits(self) -> bool:
        return bool(self.report_accuracy or self.ignore_prefix_size)

    def forward(self, model: Any, sample: dict[str, Any], reduce: bool = True) -> tuple[Tensor, int, dict[str, Any]]:
        if not (getattr(model, "takes_loss", False) and reduce) or self.needs_logits:
            return super().forward(model, sample, reduce)
        target, tokens = sample["target"], sample["ntokens"]
        spare = -tokens % ROW_MULTIPLE if PREFERS_ONEDNN or torch.is_autocast_enabled("cpu") else 0
        # Sorting leaves the padding out. A mask would have to wait for the device, but here the count is known.
        rows = target.flatten().eq(self.padding_idx).byte().argsort(stable=True)[: tokens + spare]
        targets = target.flatten()[rows]

        def score(features: Tensor, output: nn.Linear) -> tuple[Tensor, Tensor]:
            present = features.flatten(0, 1).index_select(0, rows)
            return self.kernel(present, output.weight, output.bias, targets, targets.ne(self.padding_idx), self.eps)

        (loss, cross_entropy), _ = model(**sample["net_input"], loss=score)
        size = len(target) if self.sentence_avg else tokens
        counts = {"ntokens": tokens, "nsentences": len(target), "sample_size": size}
        return loss, size, {"loss": loss.detach(), "nll_loss": cross_entropy.detach(), **counts}

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        """Keep the log's averages on the host, since on a GPU they take dozens of launches in each step."""
        super().reduce_metrics(utils.move_to_cpu(logging_outputs))
