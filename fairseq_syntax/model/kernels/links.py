"""Which nodes of a batch of trees read which others. The data loader makes these tables."""

from typing import TypedDict

import numpy as np
from torch import Tensor


class Sums(TypedDict):
    """Row i is the sum of the rows `members[first:end]` of a table, where `bounds[i]` is `first, end`."""

    bounds: Tensor  # [nodes, rows of each, 2]
    members: Tensor  # [nodes]


class Links(TypedDict):
    """All zeros stand for an idle node, so padding adds only such nodes."""

    reads: Tensor  # [nodes, parts]: the row of a `NodeTable` that is each part of a node's input
    writes: Tensor  # [nodes]: the row that a node's state is added to
    # The fused pass has no such table, since adding to it would take atomics.
    forward: Sums  # from the nodes' states to the parts of their inputs
    backward: Sums  # the reverse, for the gradients


def make_links(reads: np.ndarray, writes: np.ndarray) -> dict:
    """Return `Links` as arrays. There may be no more links from a state to an input than nodes, as in any tree."""
    (nodes, parts), inputs = reads.shape, reads.ravel()
    return {
        "reads": reads,
        "writes": writes,
        "forward": _sums(inputs, writes, nodes, parts),
        "backward": _sums(writes, inputs, nodes, 1),
    }


def _sums(wanted: np.ndarray, offered: np.ndarray, nodes: int, rows_of_each: int) -> dict[str, np.ndarray]:
    """For each entry of `wanted`, list the places in `offered` that name the same row. Row 0 matches nothing."""
    size = 1 + max(wanted.max(), offered.max())
    members = np.flatnonzero((np.bincount(wanted, minlength=size) > 0)[offered] & (offered > 0))
    counts = np.bincount(offered[members], minlength=size)
    ends = counts.cumsum()
    listed = np.zeros(nodes, np.int64)
    listed[: len(members)] = members[offered[members].argsort(kind="stable")]
    bounds = np.stack([ends - counts, ends], 1)[wanted]
    return {"bounds": bounds.reshape(nodes, rows_of_each, 2), "members": listed}
