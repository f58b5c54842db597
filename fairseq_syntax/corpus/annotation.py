"""The files of trees and forests that may lie beside a corpus's text. Their records follow its lines unchanged."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from fairseq_syntax.common.files import find_file

SUFFIXES = dict.fromkeys((".conllu", ".conll", ".conllx", ".conll09"), "conllu") | {".ptb": "ptb", ".forest": "forest"}


def format_of(path: Path) -> str:
    """Tell a file's format from its name. Bracket files go by many names, so they are the default."""
    return SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix, "ptb")


def annotation_files(text: Path) -> dict[str, Path]:
    """Return, for each format, the file that `fairseq-syntax prepare` would find beside this text."""
    found = (find_file(Path(f"{text}{suffix}")) for suffix in reversed(SUFFIXES))
    return {format_of(path): path for path in found if path}


# One line's records by their formats. Each gives its text, once it is told its new line's number.
Records = dict[str, Callable[[int], str]]


class Annotations(Protocol):
    """Reads the annotation files beside one text, in step with its lines."""

    def take(self, words: list[str]) -> Records:
        """Return the records of the next line, after checking them against its words."""

    def finish(self) -> None:
        """Check that no record is left."""
