"""One model from the mean of several checkpoints' weights."""

from collections.abc import Iterator
from pathlib import Path

import torch

from fairseq_syntax.errors import InputError
from fairseq_syntax.portable.folder import Member


@torch.no_grad()
def average(paths: list[Path], members: Iterator[Member]) -> Member:
    """Average the members, which come from `paths`. They are loaded one at a time, so there can be many."""
    first = next(members)
    sums = {name: weight.double() for name, weight in first.model.named_parameters()}
    for path, member in zip(paths[1:], members, strict=True):
        if _shape(member) != _shape(first):
            raise InputError(
                f"{path} has another architecture, other sizes or other layers than {paths[0]}, so their weights "
                "have no mean. Leave out --average for an ensemble."
            )
        for name, weight in member.model.named_parameters():
            sums[name] += weight
    for name, weight in first.model.named_parameters():
        weight.copy_(sums[name] / len(paths))
    return first


def _shape(member: Member) -> tuple:
    layers = [feed.key for feed in getattr(member.model, "feeds", [])]
    return type(member.model), layers, {name: weight.shape for name, weight in member.model.named_parameters()}
