"""Giving fairseq's log the outcomes of many updates at once. Its averages are those that it would make itself."""

from collections.abc import Sequence

import numpy as np
import torch
from fairseq.logging import metrics
from fairseq.trainer import Trainer

from fairseq_syntax.training.graphed.step import Outcome
from fairseq_syntax.training.objectives import log_objectives


def log_speeds(updates: int = 0, tokens: float = 0) -> None:
    """A meter of speed starts its clock at the first call, and counts only the later ones."""
    metrics.log_speed("wps", tokens, priority=90, round=1)
    metrics.log_speed("ups", updates, priority=100, round=2)


def log_outcomes(outcomes: Sequence[Outcome], trainer: Trainer) -> None:
    updates, norms = len(outcomes), np.array([outcome.norm for outcome in outcomes])
    total = {name: sum(outcome.counts[name] for outcome in outcomes) for name in outcomes[0].counts}
    with metrics.aggregate("train"), metrics.aggregate("train_inner"):
        log_speeds(updates, total["ntokens"])
        metrics.log_scalar("wpb", total["ntokens"] / updates, updates, priority=180, round=1)
        metrics.log_scalar("bsz", total["nsentences"] / updates, updates, priority=190, round=1)
        metrics.log_scalar("gnorm", float(norms.mean()), updates, priority=400, round=3)
        if (clip_norm := trainer.cfg.optimization.clip_norm) > 0:
            metrics.log_scalar("clip", 100 * float((norms > clip_norm).mean()), updates, priority=500, round=1)
        # torch does not count the graphs' memory as allocated.
        free = trainer.cuda_env.total_memory_in_GB - torch.cuda.memory_reserved() / 2**30
        metrics.log_scalar("gb_free", free, weight=0, priority=1500, round=1)
        trainer.get_criterion().reduce_metrics([total])
        log_objectives([total])
