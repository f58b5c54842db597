"""The inputs of a comparison, which are files on the command line and may be lists in Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.common.files import read_rows


@dataclass
class Lines:
    """Lines that stand in for a file. Messages and the report call them by their name."""

    name: str
    lines: Sequence[str]

    def __str__(self) -> str:
        return self.name


Text = Path | Lines


def lines_of(text: Text) -> Iterator[str]:
    """Yield the lines one at a time, without their line ends."""
    if isinstance(text, Lines):
        return (line.removeprefix("\ufeff").rstrip("\r\n") for line in text.lines)
    return (line for _, line in read_rows(text))


def filled_length(lines: Sequence[str]) -> int:
    """Count the lines, less the blank ones at the end."""
    return next((number for number in range(len(lines), 0, -1) if lines[number - 1].strip()), 0)
