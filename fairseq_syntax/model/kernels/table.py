"""A table of nodes' vectors, which a pass over trees reads and adds to, one level after another."""

from typing import Any

import torch
from torch import Tensor


class NodeTable:
    """Row 0 stands for no node. It is always zero, so idle nodes can read it and add to it.

    Under plain autograd each level would make a gradient as large as the table. Here all levels share one.
    """

    def __init__(self, rows: Tensor) -> None:
        """`rows` [1 + nodes, dim] is changed in place."""
        self._rows = rows

    def read(self, places: Tensor) -> Tensor:
        """[nodes] -> [nodes, dim]"""
        self._rows, vectors = _Read.apply(self._rows, places)
        return vectors

    def add(self, places: Tensor, vectors: Tensor) -> None:
        """Add `vectors` [nodes, dim] to rows that nothing has read yet."""
        self._rows = _Add.apply(self._rows, places, vectors.to(self._rows.dtype))

    def finished(self) -> Tensor:
        """Return the rows after row 0."""
        return self._rows[1:]  # the gradient of a slice is a new tensor, so the levels may change it in place


class _Read(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        ctx.mark_dirty(table)  # which threads the table's gradient through this step
        ctx.places = places
        return table, table.index_select(0, places)

    @staticmethod
    def backward(ctx: Any, to_table: Tensor, to_vectors: Tensor) -> tuple[Tensor, None]:
        return to_table.index_add_(0, ctx.places, to_vectors), None


class _Add(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, places: Tensor, vectors: Tensor) -> Tensor:
        ctx.mark_dirty(table)
        ctx.places = places
        table.index_add_(0, places, vectors)[0].zero_()
        return table

    @staticmethod
    def backward(ctx: Any, to_table: Tensor) -> tuple[Tensor, None, Tensor]:
        to_table[0].zero_()
        return to_table, None, to_table.index_select(0, ctx.places)
