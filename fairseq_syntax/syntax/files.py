"""Lines of users' files, and places in them."""

import gzip
import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_syntax.errors import InputError

STDIN = Path("-")


@dataclass(frozen=True)
class Place:
    path: Path
    line: int
    sentence: int

    def error(self, problem: str, line: int | None = None) -> InputError:
        """`problem` continues the words "sentence N"."""
        return InputError(f"{self.path}:{line or self.line}: sentence {self.sentence} {problem}")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines of a UTF-8 file, gzipped if it ends in .gz. Only a newline ends a line, as for `wc -l`."""
    if path != STDIN and not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    opener = gzip.open if path.suffix == ".gz" else open
    number = 0
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else opener(path, "rb") as stream:
            for number, line in enumerate(stream, 1):
                yield number, line.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InputError(f"{path}:{number}: this line is not UTF-8. Convert the file, with iconv for one.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be unpacked ({error}). Copy or compress it again.") from None


def read_blocks(path: Path) -> Iterator[list[tuple[int, str]]]:
    """Runs of numbered lines between blank lines."""
    block: list[tuple[int, str]] = []
    for number, line in read_lines(path):
        if line.strip():
            block.append((number, line))
        elif block:
            yield block
            block = []
    if block:
        yield block


def find_file(path: Path) -> Path | None:
    """`path` or its gzipped form, whichever exists."""
    return next((found for found in (path, Path(f"{path}.gz")) if found.is_file()), None)


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the whole new one."""
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(content)
    partial.replace(path)


def read_versioned_json(path: Path, newest_version: int) -> dict[str, Any]:
    """One of our own JSON files, unless it is damaged or from a later release."""
    try:
        content = json.loads(path.read_bytes())
        version = int(content["format_version"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Copy it again, or repeat the command that wrote it.") from None
    if version > newest_version:
        raise InputError(f"{path} has format version {version}, newer than {newest_version}. Upgrade fairseq-syntax.")
    return content
