"""One model from the mean of several checkpoints' weights."""

import logging
import statistics
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.export.folder import Member
from fairseq_syntax.model.architectures.model import SyntaxModel

logger = logging.getLogger(__name__)

# Models from different random starts put their units in different orders, so their matrices correlate at about 0.
LEAST_CORRELATION = 0.1
FIX = "Average checkpoints of one run or fine-tunings of one model, or leave out --average for an ensemble."


def average(paths: list[Path], members: Iterator[Member]) -> Member:
    """Average the members, which come from `paths`. They are loaded one at a time, so there can be many."""
    first = next(members)
    move_to_mean(dict(first.model.named_parameters()), _checked_weights(paths, first, members))
    return first


@torch.no_grad()
def move_to_mean(weights: Mapping[str, Tensor], others: Iterable[Mapping[str, Tensor]]) -> None:
    """Overwrite the weights with the mean of them and the others. Tensors of whole numbers stay as they are."""
    sums = {name: weight.to(torch.float64, copy=True) for name, weight in weights.items() if weight.is_floating_point()}
    count = 1
    for other in others:
        count += 1
        for name, total in sums.items():
            total += other[name]
    for name, total in sums.items():
        weights[name].copy_(total / count)


def _checked_weights(paths: list[Path], first: Member, members: Iterator[Member]) -> Iterator[Mapping[str, Tensor]]:
    for path, member in zip(paths[1:], members, strict=True):
        if _shape(member) != _shape(first):
            raise InputError(
                f"{path} has another architecture, other sizes or other layers than {paths[0]}, so their weights "
                "have no mean. Leave out --average for an ensemble."
            )
        _check_shared_start(first.model, member.model, f"{paths[0]} and {path}")
        yield dict(member.model.named_parameters())


def _shape(member: Member) -> tuple:
    layers = [feed.key for feed in getattr(member.model, "feeds", [])]
    return type(member.model), layers, {name: weight.shape for name, weight in member.model.named_parameters()}


def _check_shared_start(first: nn.Module, second: nn.Module, names: str) -> None:
    """Judge by the weights themselves, which every checkpoint has. Seeds and paths would prove nothing."""
    correlations = _correlations(first, second)
    of_backbone = [value for name, value in correlations.items() if SyntaxModel.is_base_weight(name)]
    of_method = [value for name, value in correlations.items() if not SyntaxModel.is_base_weight(name)]
    if _are_unrelated(of_backbone or of_method):  # on a frozen base, only the method was trained
        raise InputError(f"{names} were trained from different random starts, so their mean is no model. {FIX}")
    if _are_unrelated(of_method):
        logger.warning("%s share a base, but their added syntax has different starts. The mean weakens it.", names)


def _correlations(first: nn.Module, second: nn.Module) -> dict[str, float]:
    """Correlate each matrix with its counterpart. Frozen ones are equal, and say nothing about the others."""
    return {
        name: torch.corrcoef(torch.stack([ours.flatten(), theirs.flatten()])).nan_to_num()[0, 1].item()
        for (name, ours), theirs in zip(first.named_parameters(), second.parameters(), strict=True)
        if ours.squeeze().dim() > 1 and not torch.equal(ours, theirs)
    }


def _are_unrelated(correlations: list[float]) -> bool:
    """The median is not swayed by a few matrices, such as embeddings that started from the same file."""
    return bool(correlations) and statistics.median_low(correlations) < LEAST_CORRELATION
