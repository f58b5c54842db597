"""Drawing a part of the training pairs."""

import heapq
import random
from collections.abc import Sequence

NOT_DRAWN = "outside the sample"
SEED = 1


def draw(rows: Sequence[int], size: int) -> set[int]:
    """Return a random sample of these numbers of rows.

    Each row gets a random number, and the smallest win. So a smaller sample is always part of a larger one.
    """
    generator = random.Random(SEED)  # unlike `sample`, `random` is the same in every Python
    return {row for _, row in heapq.nsmallest(size, ((generator.random(), row) for row in rows))}
