"""One layer of one split on disk: for each field, all rows in one memory-mapped file and an index of offsets."""

import hashlib
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_syntax.errors import InputError
from fairseq_syntax.modules.records import Record

Fields = dict[str, list[Any]]  # each field's dtype, and then the shape of one row
OFFSET = np.dtype("<i8")


def write_store(folder: Path, records: Iterable[Record]) -> tuple[Fields, str]:
    """Stream the records to `folder`. Returns their fields and a fingerprint of everything written."""
    folder.mkdir(parents=True)
    fields: Fields = {}
    files, rows = {}, {}
    digest = hashlib.sha256()
    with ExitStack() as stack:
        for record in records:
            for name, array in record.items():
                if name not in fields:
                    fields[name], rows[name] = [array.dtype.str, *array.shape[1:]], 0
                    files[name] = [stack.enter_context((folder / f"{name}.{end}").open("wb")) for end in ("bin", "idx")]
                    files[name][1].write(bytes(OFFSET.itemsize))
                rows[name] += len(array)
                for file, content in zip(files[name], (array.tobytes(), rows[name].to_bytes(8, "little")), strict=True):
                    file.write(content)
                    digest.update(content)
    return fields, digest.hexdigest()[:16]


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
        """How many rows of `field` each sentence has."""
        return np.diff(self._offsets[field])


def _map(path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    expected = dtype.itemsize * int(np.prod(shape))
    if not path.is_file() or path.stat().st_size != expected:
        problem = f"has {path.stat().st_size} bytes, not {expected}" if path.is_file() else "is missing"
        raise InputError(f"{path} {problem}. Copy the data-bin again, or repeat `fairseq-syntax prepare`.")
    return np.asarray(np.memmap(path, dtype, "r", shape=shape)) if expected else np.empty(shape, dtype)
