"""One layer of one split on disk: for each field, all rows in one memory-mapped file and an index of offsets."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import append
from fairseq_syntax.syntax.data_bin.records import Record

Fields = dict[str, list[Any]]  # each field's dtype, and then the shape of one row
DTYPES = ("|u1", "<i4", "<f2", "<f4")
OFFSET = np.dtype("<i8")


def store_files(folder: Path, fields: Fields) -> list[Path]:
    return [folder / f"{name}.{suffix}" for name in sorted(fields) for suffix in ("bin", "idx")]


class StoreWriter:
    def __init__(self, folder: Path, fields: Fields, sentences: int) -> None:
        """Go on after the first `sentences` in `folder`, and cut off what follows. `fields` is empty until then."""
        self.folder, self.fields = folder, fields
        self._rows = {}
        for name, (dtype, *shape) in fields.items():
            _cut(folder / f"{name}.idx", OFFSET.itemsize * (sentences + 1))
            self._rows[name] = int(np.fromfile(folder / f"{name}.idx", OFFSET, offset=OFFSET.itemsize * sentences)[0])
            _cut(folder / f"{name}.bin", self._rows[name] * np.dtype(dtype).itemsize * math.prod(shape))

    def write(self, records: list[Record]) -> None:
        for name, first in records[0].items():
            offsets = np.cumsum([self._rows.get(name, 0), *(len(record[name]) for record in records)], dtype=OFFSET)
            append(self.folder / f"{name}.bin", b"".join(record[name].tobytes() for record in records))
            append(self.folder / f"{name}.idx", offsets[int(name in self._rows) :].tobytes())
            self.fields[name], self._rows[name] = [first.dtype.str, *first.shape[1:]], int(offsets[-1])


class Store:
    def __init__(self, folder: Path, fields: Fields, sentences: int) -> None:
        self._arguments = (folder, fields, sentences)
        self._offsets = {name: _map(folder / f"{name}.idx", OFFSET, (sentences + 1,)) for name in fields}
        self._rows = {
            name: _map(folder / f"{name}.bin", np.dtype(dtype), (int(self._offsets[name][-1]), *shape))
            for name, (dtype, *shape) in fields.items()
        }

    def __reduce__(self) -> tuple[Any, ...]:  # a data loader's workers map the files again
        return Store, self._arguments

    def __len__(self) -> int:
        return self._arguments[2]

    def __getitem__(self, index: int) -> Record:
        return {name: self._rows[name][at[index] : at[index + 1]] for name, at in self._offsets.items()}

    def rows(self, field: str) -> np.ndarray:
        """Count the rows of `field` that each sentence has."""
        return np.diff(self._offsets[field])


def check_size(path: Path, expected: int, fix: str = "") -> None:
    if not path.is_file() or path.stat().st_size != expected:
        problem = f"has {path.stat().st_size} bytes, not {expected}" if path.is_file() else "is missing"
        raise InputError(f"{path} {problem}. {fix}".strip())


def _cut(path: Path, size: int) -> None:
    if path.is_file() and path.stat().st_size > size:
        os.truncate(path, size)
    check_size(path, size)


def _map(path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    check_size(path, dtype.itemsize * math.prod(shape))
    return np.asarray(np.memmap(path, dtype, "r", shape=shape)) if math.prod(shape) else np.empty(shape, dtype)
