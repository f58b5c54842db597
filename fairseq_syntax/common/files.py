"""Lines of users' files, and places in them."""

import gzip
import io
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import IO, cast

from fairseq_syntax.common import limits
from fairseq_syntax.common.errors import InputError

STDIN = Path("-")
UTF_8, BOM = "UTF-8", "\ufeff"
File = Path | zipfile.Path  # on the disk, or in an archive


@dataclass(frozen=True)
class Place:
    path: Path
    line: int
    sentence: int

    def error(self, problem: str | limits.Limit, line: int | None = None) -> InputError:
        """Make an error about this sentence. `problem` continues the words "sentence N"."""
        return InputError(f"{self.path}:{line or self.line}: sentence {self.sentence} {problem}")


@contextmanager
def open_bytes(path: File) -> Iterator[IO[bytes]]:
    """Open a file, and unpack it if its name ends in .gz."""
    if path != STDIN and not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        with (
            nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as packed,
            gzip.open(packed) if path.suffix.lower() == ".gz" else nullcontext(packed) as stream,
        ):
            yield cast(IO[bytes], stream)
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be unpacked ({error}). Copy or compress it again.") from None


def read_lines(path: File, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines of a file, gzipped if it ends in .gz. Only a newline ends a line, as for `wc -l`.

    A command that has the flag --encoding names the encoding. For all others it is UTF-8.
    """
    number = 0
    with open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, encoding or UTF_8, newline="\n")
        try:
            for number, line in enumerate(iter(partial(text.readline, limits.BYTES.most + 1), ""), 1):
                if len(line) > limits.BYTES.most:
                    raise InputError(f"{path}:{number}: this line {limits.BYTES}")
                if "\0" in line:
                    raise nul_error(f"{path}:{number}", encoding)
                yield number, line.removeprefix(BOM).rstrip("\r\n")
        except UnicodeError as error:
            raise _decoding_error(path, number, error, encoding) from None
        finally:
            if not text.closed:
                text.detach()  # or it would close the standard input


def _decoding_error(path: File, lines_before: int, error: UnicodeError, encoding: str | None) -> InputError:
    """`lines_before` counts the lines before the bytes that the decoder was given."""
    in_bytes = error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
    line = lines_before + in_bytes + 1
    return InputError(f"{path}:{line}: this line is not {encoding or UTF_8}. {_conversion(encoding).capitalize()}")


def nul_error(place: str, encoding: str | None = None) -> InputError:
    return InputError(
        f"{place}: this has a NUL byte. Remove it, unless the file is UTF-16. If so, {_conversion(encoding)}"
    )


def _conversion(encoding: str | None) -> str:
    return f"convert the file, with iconv for one{', or name its encoding with --encoding' * bool(encoding)}."


def read_rows(path: File, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield numbered lines, but refuse a file with old Mac line ends, which would pass for a single line."""
    lines = read_lines(path, encoding)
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


def split_names(names: str | None, separators: str = os.pathsep) -> list[Path]:
    """Split a list like FILE:FILE. A separator that is part of an existing file's name does not split it."""
    if not names:
        return []
    ends = [*(index for index, character in enumerate(names) if character in separators), len(names)]
    end = max((end for end in ends if exists(names[:end])), default=ends[0])
    return [Path(names[:end]), *split_names(names[end + 1 :], separators)]


def exists(name: str) -> bool:
    return os.path.exists(name)  # noqa: PTH110  # pathlib fails on a list that is too long for a file's name


def find_file(path: Path) -> Path | None:
    """Return `path` or its gzipped form, whichever exists, or else None."""
    return next((found for found in (path, Path(f"{path}.gz")) if found.is_file()), None)
