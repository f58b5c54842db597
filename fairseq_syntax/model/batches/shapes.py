"""Choosing a few shapes that hold all of an epoch's batches with little padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairseq_syntax.model.batches.dataset import SyntaxDataset

ENOUGH = 0.001  # a further shape must save this share of all positions


class Shape(NamedTuple):
    batch: int  # in sentences
    tokens: int  # of the longest source
    positions: int  # that the encoder sees of it
    steps: int  # of the longest target
    targets: int  # the tokens of all targets together


def shapes_of(dataset: SyntaxDataset, batches: Sequence[Sequence[int]]) -> np.ndarray:
    """Return each batch's own `Shape`: [batches, 5]."""
    sizes, indices, pairs = np.array([len(batch) for batch in batches]), np.concatenate(batches), dataset.dataset
    firsts, steps = sizes.cumsum() - sizes, pairs.tgt_sizes[indices].astype(np.int64)
    lengths = pairs.src_sizes[indices], dataset.encoder_lengths[indices], steps
    return np.stack(
        [sizes, *(np.maximum.reduceat(each, firsts) for each in lengths), np.add.reduceat(steps, firsts)], 1
    )


def positions_of(shapes: np.ndarray) -> np.ndarray:
    """Count the positions that the encoder and the decoder compute, padding included: [..., 5] -> [...]."""
    batch, _, positions, steps, _ = np.moveaxis(shapes, -1, 0)
    return batch * (positions + steps)


def group(shapes: np.ndarray, most: int) -> list[np.ndarray]:
    """Sort the batches into at most so many groups. Each will be padded to the largest sizes in it.

    It starts with one group, and keeps making the cut that saves the most positions.
    """
    cuts, least = [_best_cut(shapes, np.arange(len(shapes)))], ENOUGH * positions_of(shapes).sum()
    while len(cuts) < most and (best := max(cuts, key=lambda cut: cut.saving)).saving >= least:
        cuts = [cut for cut in cuts if cut is not best]
        cuts += [_best_cut(shapes, part) for part in np.split(best.members, [best.place])]
    return [cut.members for cut in cuts]


class _Cut(NamedTuple):
    saving: int
    members: np.ndarray  # in the order in which they are cut
    place: int


def _best_cut(shapes: np.ndarray, members: np.ndarray) -> _Cut:
    """Try each place in the order of each axis."""
    cuts, counts = [], np.arange(1, len(members) + 1)
    for sizes in shapes[members].T:
        ordered = members[sizes.argsort(kind="stable")]
        before, after = (
            counts * positions_of(np.maximum.accumulate(shapes[part])) for part in (ordered, ordered[::-1])
        )
        savings = before[-1] - before - np.append(after[-2::-1], 0)
        cuts.append(_Cut(int(savings.max()), ordered, int(savings.argmax()) + 1))
    return max(cuts, key=lambda cut: cut.saving)
