"""Rows that are needed twice wait on the disk, so that no corpus is held in memory or parsed again."""

import marshal
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO

from fairseq_syntax.corpus.corpus import Row

BATCH = 1000  # rows


class Spool:
    def __init__(self, rows: Iterable[Row], file: IO[bytes]) -> None:
        self._file, self._rows, self._sizes = file, 0, []
        remaining = iter(rows)
        while batch := list(islice(remaining, BATCH)):
            self._rows += len(batch)
            self._sizes.append(file.write(marshal.dumps(batch)))

    def __len__(self) -> int:
        return self._rows

    def __iter__(self) -> Iterator[Row]:
        self._file.seek(0)
        for size in self._sizes:
            yield from marshal.loads(self._file.read(size))
