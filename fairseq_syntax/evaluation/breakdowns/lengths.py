"""Groups of sentences by their length, or by any other whole number that describes them."""

from collections.abc import Sequence

import numpy as np

GROUPS = 5


def length_groups(lengths: np.ndarray, edges: Sequence[int] = ()) -> dict[str, np.ndarray]:
    """Map each range of lengths to its sentences. Without `edges`, the groups are about equally large."""
    ends = np.unique(edges or np.quantile(lengths, np.arange(1, GROUPS) / GROUPS, method="lower"))
    groups = np.searchsorted(ends, lengths)  # an edge is its group's last length
    members = (np.flatnonzero(groups == group) for group in np.unique(groups))
    return {"–".join(map(str, sorted({lengths[m].min(), lengths[m].max()}))): m for m in members}
