"""Drawing a part of the training pairs."""

import heapq
import random
from collections.abc import Iterator

from fairseq_syntax.preprocess.corpus import Row

NOT_DRAWN = "outside the sample"
SEED = 1


def draw(rows: Iterator[Row], size: int | None) -> Iterator[tuple[Row, bool]]:
    """Give each row, in order, and whether it is in a random sample of this size. None takes every row.

    Each row gets a random number, and the smallest win. So a smaller sample is always part of a larger one.
    """
    if size is None:
        return ((row, True) for row in rows)
    listed, generator = list(rows), random.Random(SEED)
    lots = [generator.random() for _ in listed]  # unlike `sample`, `random` is the same in every Python
    drawn = set(heapq.nsmallest(size, range(len(listed)), key=lots.__getitem__))
    return ((row, index in drawn) for index, row in enumerate(listed))
