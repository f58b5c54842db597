"""Training batches in a few fixed shapes, each packed into one buffer, for CUDA graphs.

Spare rows repeat a sentence and have no target, so padding changes no loss and no gradient. A batch's shape follows
from the batch and the epoch's plan alone, so a run that resumes draws the same dropout masks.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.common.cuda_graphs.buffers import Layout, Sized, layout_of, map_leaves, write
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.batches.dataset import SyntaxDataset
from fairseq_syntax.model.batches.shapes import Shape, group, positions_of, shapes_of
from fairseq_syntax.model.method import Feed

MOST_SHAPES = 60
# A feed's own axes get room for some batches of each shape, times this: those that are largest on one of its axes.
SPARE_ROOM = 1.08
GROWTH = 1.4  # a batch that needs more room on them gets it in steps of this factor
MOST_MEMORY = 1.5  # no shape has more positions than the epoch's largest batch times this

Room = dict[str, int]  # the size of each axis, by its name


class FixedBatch(TypedDict):
    bytes: Tensor  # one tensor crosses from the loader to the trainer and to the device far faster than many
    layout: Layout
    ids: np.ndarray  # of its sentences
    is_planned: bool  # if not, it fits no shape of the plan


class FixedBatches:
    """Stands in for the dataset's `collater`."""

    def __init__(self, dataset: SyntaxDataset, batches: Sequence[Sequence[int]]) -> None:
        self.dataset, own = dataset, shapes_of(dataset, batches)
        self.shapes: dict[int, Shape] = {}  # by the batch's first sentence
        self.own_rooms: dict[Shape, Room] = {}
        for members in group(own, MOST_SHAPES):
            largest = own[members].max(0)
            if positions_of(largest) <= MOST_MEMORY * positions_of(own).max():
                shape = Shape(*largest.tolist())
                self.shapes |= {int(batches[member][0]): shape for member in members}
                sampled = members[own[members].argmax(0)]
                self.own_rooms[shape] = self.room_for([batches[member] for member in set(sampled)], shape)
        largest = max(self.own_rooms, key=lambda shape: int(positions_of(np.array(shape))), default=None)
        self.largest = next((batch for batch in batches if largest and self.shapes.get(int(batch[0])) == largest), None)

    def room_for(self, batches: Sequence[Sequence[int]], shape: Shape) -> Room:
        """Choose the sizes of the feeds' own axes, so that they hold these batches."""
        if not any(feed.axes for feed in self.dataset.feeds):
            return {}
        needs = [self._needs(self._syntax(batch, shape), shape) for batch in batches]
        return {axis: math.ceil(SPARE_ROOM * max(1, *(need[axis] for need in needs))) for axis in needs[0]}

    def __call__(self, samples: list[dict[str, Any]]) -> FixedBatch | None:
        return self._collate(samples, as_planned=True) if samples else None  # one of several devices may have none

    def of(self, ids: Any, as_planned: bool = True) -> FixedBatch:
        """Make one of the epoch's batches outside the data loader."""
        return self._collate([self.dataset[index] for index in ids], as_planned)

    def _collate(self, samples: list[dict[str, Any]], as_planned: bool) -> FixedBatch:
        if as_planned and (shape := self.shapes.get(int(samples[0]["id"]))):
            return self.padded(samples, shape, self.own_rooms[shape])
        own = Shape(*shapes_of(self.dataset, [[sample["id"] for sample in samples]])[0].tolist())
        return self.padded(samples, own, None)

    def padded(self, samples: list[dict[str, Any]], shape: Shape, own_room: Room | None) -> FixedBatch:
        ids = np.array([sample["id"] for sample in samples])
        batch = self._text(samples, shape)
        if self.dataset.feeds:
            syntax = self._syntax(ids, shape)
            needs = self._needs(syntax, shape)
            room = _enlarged(own_room, needs) if own_room else needs
            batch["net_input"]["syntax"] = self._sized(syntax, shape._asdict() | room)
        layout = layout_of(batch)
        data = torch.zeros(layout.size, dtype=torch.uint8)
        write(batch, layout.views(data))
        return FixedBatch(bytes=data, layout=layout, ids=ids, is_planned=own_room is not None)

    def _text(self, samples: list[dict[str, Any]], shape: Shape) -> dict[str, Any]:
        """Make what fairseq's collater does, in a tenth of its time, with all padding on the right."""
        pairs = self.dataset.dataset
        source = np.full((shape.batch, shape.tokens), pairs.src_dict.pad())
        target = np.full((shape.batch, shape.steps), pairs.tgt_dict.pad())
        for row, sample in enumerate(samples):
            for padded, tokens in ((source, sample["source"].numpy()), (target, sample["target"].numpy())):
                padded[row, : len(tokens)] = tokens
        source[len(samples) :] = source[0]
        previous = np.where(target == pairs.tgt_dict.pad(), target, np.roll(target, 1, 1))
        previous[:, 0] = pairs.tgt_dict.eos()
        net_input = {"src_tokens": source, "src_lengths": (source != pairs.src_dict.pad()).sum(1)}
        arrays = {"net_input": net_input | {"prev_output_tokens": previous}, "target": target}
        # The criterion scores this many rows, the real tokens first.
        return map_leaves(torch.from_numpy, arrays) | {"ntokens": shape.targets}

    def _syntax(self, ids: Any, shape: Shape) -> dict[str, Any]:
        records = self.dataset.records([*map(int, ids), *[int(ids[0])] * (shape.batch - len(ids))])
        return {
            feed.key: feed.collate_for_graphs(records[feed.layer.name], shape.tokens) for feed in self.dataset.feeds
        }

    def _needs(self, syntax: dict[str, Any], shape: Shape) -> Room:
        """Measure the feeds' own axes."""
        needs: Room = {}

        def measure(tensor: Tensor, axes: list[str]) -> None:
            for axis, size in zip(axes, tensor.shape, strict=False):
                if axis not in Shape._fields:
                    needs[axis] = max(needs.get(axis, 0), size)

        self._on_declared(measure, syntax)
        return needs

    def _sized(self, syntax: dict[str, Any], room: Room) -> dict[str, Any]:
        def sized(tensor: Tensor, axes: list[str]) -> Sized:
            sizes = [max(room[axis], size) for axis, size in zip(axes, tensor.shape, strict=False)]
            return Sized(tensor, (*sizes, *tensor.shape[len(axes) :]))

        return self._on_declared(sized, syntax)

    def _on_declared(self, function: Any, syntax: dict[str, Any]) -> dict[str, Any]:
        """Replace each tensor whose axes are declared by the function's result on it and on those axes."""
        result = {key: dict(batch) for key, batch in syntax.items()}
        for feed in self.dataset.feeds:
            for name, declared in feed.axes.items():
                axes = [axis if axis in Shape._fields else f"{feed.key} {axis}" for axis in declared.split()]
                _check_declared(feed, name, syntax[feed.key])
                result[feed.key][name] = map_leaves(partial(function, axes=axes), syntax[feed.key][name])
        return result


def _check_declared(feed: Feed, name: str, batch: dict[str, Any]) -> None:
    if name not in batch:
        raise InputError(f"{type(feed).__name__}.axes names {name}, which its batch lacks. It has {', '.join(batch)}.")


def _enlarged(room: Room, needs: Room) -> Room:
    """All axes grow together, which makes fewer shapes than if each grew alone."""
    while any(needs[axis] > size for axis, size in room.items()):
        room = {axis: math.ceil(size * GROWTH) for axis, size in room.items()}
    return room
