"""Lines of users' files, and places in them."""

import gzip
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.syntax import limits

STDIN = Path("-")


@dataclass(frozen=True)
class Place:
    path: Path
    line: int
    sentence: int

    def error(self, problem: str | limits.Limit, line: int | None = None) -> InputError:
        """Make an error about this sentence. `problem` continues the words "sentence N"."""
        return InputError(f"{self.path}:{line or self.line}: sentence {self.sentence} {problem}")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines of a UTF-8 file, gzipped if it ends in .gz.

    Only a newline ends a line, as for `wc -l`.
    """
    if path != STDIN and not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    opener = gzip.open if path.suffix == ".gz" else open
    number = 0
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else opener(path, "rb") as stream:
            for number, line in enumerate(iter(lambda: stream.readline(limits.BYTES.most + 1), b""), 1):
                if len(line) > limits.BYTES.most:
                    raise InputError(f"{path}:{number}: this line {limits.BYTES}")
                yield number, line.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InputError(f"{path}:{number}: this line is not UTF-8. Convert the file, with iconv for one.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be unpacked ({error}). Copy or compress it again.") from None


def read_rows(path: Path) -> Iterator[tuple[int, str]]:
    """Yield numbered lines, but refuse a file with old Mac line ends, which would pass for a single line."""
    lines = read_lines(path)
    start = list(islice(lines, 1))
    if start and "\r" in start[0][1]:  # only then is a second line waited for, which a pipe may be slow to give
        start += islice(lines, 1)
        if len(start) == 1:
            raise InputError(
                f"{path}:1: its lines end in a carriage return alone, or its only line has a stray one. "
                "Save it with LF or CRLF."
            )
    yield from chain(start, lines)


def read_blocks(path: Path) -> Iterator[Iterator[tuple[int, str]]]:
    """Yield the runs of numbered lines between blank lines."""
    return (block for blank, block in groupby(read_rows(path), key=lambda row: not row[1].strip()) if not blank)


def split_names(names: str | None) -> list[Path]:
    """Split a list like FILE:FILE. A colon that is part of an existing file's name does not split it."""
    paths, parts = [], names.split(os.pathsep) if names else []
    while parts:
        ends = range(1, len(parts) + 1)
        end = next((end for end in ends if os.path.isfile(os.pathsep.join(parts[:end]))), 1)  # noqa: PTH113 (a long list is no error)
        paths.append(Path(os.pathsep.join(parts[:end])))
        del parts[:end]
    return paths


def find_file(path: Path) -> Path | None:
    """Return `path` or its gzipped form, whichever exists, or else None."""
    return next((found for found in (path, Path(f"{path}.gz")) if found.is_file()), None)
