"""Nested dicts of tensors as views of one buffer, since a graph finds its inputs by their addresses."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

ALIGNMENT = 256  # in bytes; Triton compiles again for a pointer of another alignment


@dataclass(frozen=True)
class Slot:
    first: int  # in bytes
    dtype: torch.dtype
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """Where each tensor lies, and the value of all that is no tensor. Trees with equal layouts can share a graph."""

    tree: Any  # with a `Slot` for each tensor
    size: int  # in bytes

    def __hash__(self) -> int:
        return self.size

    def views(self, buffer: Tensor) -> Any:
        """Return the tree, with its tensors inside this buffer of bytes."""

        def view(slot: Slot) -> Tensor:
            data = buffer[slot.first : slot.first + math.prod(slot.shape) * slot.dtype.itemsize]
            return data.view(slot.dtype).view(slot.shape)

        return map_leaves(lambda leaf: view(leaf) if isinstance(leaf, Slot) else leaf, self.tree)


class Sized(NamedTuple):
    """Stands in a tree for a tensor that is to be padded to `shape`."""

    tensor: Tensor
    shape: tuple[int, ...]


def map_leaves(function: Any, tree: Any, *others: Any) -> Any:
    """Apply a function to the leaves of dicts, lists and tuples, and to the same leaves of `others`."""
    if isinstance(tree, dict):
        return {name: map_leaves(function, inner, *(other[name] for other in others)) for name, inner in tree.items()}
    if type(tree) in (list, tuple):
        return type(tree)(map_leaves(function, *parts) for parts in zip(tree, *others, strict=True))
    return function(tree, *others)


def layout_of(tree: Any) -> Layout:
    size = 0

    def place(leaf: Any) -> Any:
        nonlocal size
        if not isinstance(leaf, Tensor | Sized):
            return leaf
        slot = Slot(size, (leaf.tensor if isinstance(leaf, Sized) else leaf).dtype, tuple(leaf.shape))
        size += math.ceil(math.prod(slot.shape) * slot.dtype.itemsize / ALIGNMENT) * ALIGNMENT
        return slot

    return Layout(map_leaves(place, tree), size)


def write(tree: Any, views: Any) -> None:
    """Copy a tree's tensors into the views of its layout. The padding of a `Sized` is left as it is."""

    def copy(leaf: Any, view: Any) -> None:
        if isinstance(leaf, Sized):
            view[tuple(map(slice, leaf.tensor.shape))].copy_(leaf.tensor)
        elif isinstance(leaf, Tensor):
            view.copy_(leaf)

    map_leaves(copy, tree, views)


class Arena:
    """Gives each layout a lasting place on the device. The layouts overlap, so only one holds values at a time."""

    def __init__(self) -> None:
        self._largest: Tensor | None = None
        self._places: dict[Layout, tuple[Tensor, Any]] = {}

    def place(self, layout: Layout, device: torch.device) -> tuple[Tensor, Any]:
        """Return the layout's bytes, and its views of them."""
        if layout not in self._places:
            size = 0 if self._largest is None else len(self._largest)
            if self._largest is None or size < layout.size:  # earlier layouts keep their buffers, so these grow fast
                self._largest = torch.zeros(max(layout.size, size * 3 // 2), dtype=torch.uint8, device=device)
            self._places[layout] = self._largest[: layout.size], layout.views(self._largest)
        return self._places[layout]
