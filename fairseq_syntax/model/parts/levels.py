"""The order in which the tree methods visit a batch's nodes: one level for each depth, or rounds of one size."""

from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map

ROUNDS_WANTED = 16  # if every round were full, a batch's tokens would fill this many
ROUND_MULTIPLE = 32


def round_size(sentences: int, width: int) -> int:
    """Choose how many nodes a round holds of each group. It follows from the batch's shape alone."""
    return -(-sentences * width // (ROUNDS_WANTED * ROUND_MULTIPLE)) * ROUND_MULTIPLE


class VisitingOrder:
    """Places nodes by depth and then by group. The batch's tensors are [repeats, nodes, ...].

    Without a `size` there is one repeat, and `levels` lists each depth's counts of nodes. With one, each depth is cut
    into rounds that have room for `size` nodes of each group, and idle nodes fill them. `levels` then lists one round,
    which repeats. So only the number of repeats varies, and a graph can replay the pass.
    """

    def __init__(self, depths: np.ndarray, groups: np.ndarray, group_count: int, size: int | None) -> None:
        keys = depths * group_count + groups
        counts = np.bincount(keys, minlength=(depths.max(initial=0) + 1) * group_count)
        self.places = np.empty_like(keys)  # of each node
        self.places[keys.argsort(kind="stable")] = np.arange(len(keys))
        self.levels: list[list[int]] = counts.reshape(-1, group_count).tolist()
        self.shape = (1, len(keys))
        if size:
            rank = self.places - (counts.cumsum() - counts)[keys]  # among the nodes of its depth and group
            rounds = -(-counts.reshape(-1, group_count).max(1) // size)
            own_round = (rounds.cumsum() - rounds)[depths] + rank // size
            self.places = (own_round * group_count + groups) * size + rank % size
            self.levels, self.shape = [[size] * group_count], (max(int(rounds.sum()), 1), group_count * size)

    def placed(self, values: np.ndarray) -> np.ndarray:
        """Put each node's values at its place, and zeros at the idle ones: [nodes, ...] -> [places, ...]."""
        table = np.zeros((self.shape[0] * self.shape[1], *values.shape[1:]), np.int64)
        table[self.places] = values
        return table

    def batch(self, tables: dict[str, Any]) -> dict[str, Any]:
        """Turn arrays [places, ...] into tensors [repeats, nodes, ...], and add the levels."""
        tensors = tree_map(lambda table: torch.from_numpy(table.reshape(*self.shape, *table.shape[1:])), tables)
        return tensors | {"levels": self.levels}
