"""What the tree methods share: nodes in levels by depth, and the GRU step from two children to their parent."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

LevelMap = Callable[[int, Tensor], Tensor]  # an affine map, given a depth and that level's vectors


def sort_by_depth(depths: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """Sort a batch's nodes into levels, with those that are `second` last in each.

    Returns the order, each node's place in it and within its level, and each level's two counts.
    """
    order = np.lexsort((second, depths))
    rank = np.argsort(order)
    counts = np.bincount(2 * depths + second, minlength=2 * depths.max() + 2).reshape(-1, 2)
    level_starts = np.cumsum(counts.sum(1)) - counts.sum(1)
    return order, rank, rank - level_starts[depths], counts


def gru_of_children(children: Tensor, depth: int, to_gates: LevelMap, to_candidate: LevelMap) -> Tensor:
    """Compute zL*L + zR*R + z*tanh(candidate([rL*L; rR*R])) from a level's [L; R]: [nodes, 2 * dim] -> [nodes, dim]."""
    dim = children.size(1) // 2
    reset, carry, update = to_gates(depth, children).sigmoid().split([2 * dim, 2 * dim, dim], 1)
    candidate = to_candidate(depth, reset * children).tanh()
    return (carry * children).view(-1, 2, dim).sum(1) + update * candidate
