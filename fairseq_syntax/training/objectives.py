"""Adds the losses of a model's objectives to that of any criterion, and logs them beside it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from fairseq.criterions import FairseqCriterion
from fairseq.logging import metrics
from torch import Tensor

from fairseq_syntax.model.method import Scores

SUMS = ("loss", "correct", "counted", "judged")  # `judged` counts the answers that are either correct or not
PREFIX = "objective "  # of their keys in a step's log
Outcome = tuple[Tensor, int, dict[str, Any]]  # a criterion's loss, its sample size and its log


def log_keys(names: Iterable[str]) -> list[str]:
    """Return the keys that these objectives add to a step's log."""
    return [f"{PREFIX}{name} {part}" for name in names for part in SUMS]


class ScoreCollector:
    """Goes into the model with a batch, and collects its objectives' scores there."""

    def __init__(self, is_real: Tensor) -> None:
        self.is_real = is_real  # [batch]: false for the rows that only fill a graph's shape
        self.losses: list[Tensor] = []
        self.log: dict[str, Tensor] = {}

    def __call__(self, name: str, weight: float | Tensor, scores: Scores) -> None:
        counted = scores.counted & self.is_real.view(-1, *[1] * (scores.counted.dim() - 1))
        loss, count = scores.losses.float().where(counted, 0).sum(), counted.sum()
        correct, judged = (0 * count,) * 2 if scores.correct is None else ((scores.correct & counted).sum(), count)
        self.losses.append(weight * loss)
        for key, value in zip(log_keys([name]), (loss.detach(), correct, count, judged), strict=True):
            self.log[key] = self.log.get(key, 0) + value  # a criterion may run the model twice


def add_objectives(criterion: FairseqCriterion) -> None:
    """Make the criterion's loss include the objectives, whenever it has a gradient. Its own log stays as it is."""
    criterion.register_forward_pre_hook(_send_tally)
    criterion.register_forward_hook(_add_tally)


def _send_tally(criterion: Any, arguments: tuple) -> tuple | None:
    if not torch.is_grad_enabled():
        return None
    model, sample, *rest = arguments
    tally = ScoreCollector(sample["target"].ne(criterion.padding_idx).any(1))
    return model, {**sample, "net_input": {**sample["net_input"], "tally": tally}}, *rest


def _add_tally(criterion: Any, arguments: tuple, outcome: Outcome) -> Outcome:
    if (tally := arguments[1]["net_input"].get("tally")) is None:
        return outcome
    loss, sample_size, log = outcome
    return loss + sum(tally.losses), sample_size, log | tally.log


def log_objectives(logs: Sequence[Mapping[str, Any]]) -> None:
    """Log each objective's mean loss, in bits as fairseq's losses are, and the percentage of its correct answers."""
    names = dict.fromkeys(key.split()[1] for log in logs for key in log if key.startswith(PREFIX))
    for name in names:
        sums = (sum(log.get(key, 0) for log in logs) for key in log_keys([name]))
        loss, correct, counted, judged = torch.stack([torch.as_tensor(value).float() for value in sums]).tolist()
        if counted:
            metrics.log_scalar(f"{name}_loss", loss / counted / math.log(2), counted, priority=20, round=3)
        if judged:
            metrics.log_scalar(f"{name}_accuracy", 100 * correct / judged, judged, priority=20, round=1)
