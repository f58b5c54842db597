"""The values of an experiment's flags that are more than a word or a number, each with the function that reads it."""

import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class ParserName:
    """A folder that `train-parser` wrote, or another library's model by its name or its folder."""

    model: Path | str
    library: str | None = None

    def __str__(self) -> str:
        return f"{self.library}:{self.model}" if self.library else str(self.model)


@dataclass(frozen=True)
class TreebankName:
    """One that `preprocess` knows, with or without the user's copy, or else any folder of trees."""

    name: str | None
    folder: Path | None = None


@dataclass(frozen=True)
class OutsideSystem:
    """Another system's plain translations: of the dev set, and then of each test set."""

    name: str
    files: tuple[Path, ...]


def outside_system(text: str) -> OutsideSystem:
    name, _, files = text.partition("=")
    if not (name and files):
        raise ArgumentTypeError(f'cannot be "{text}". Give NAME=VALID_FILE,TEST_FILE')
    return OutsideSystem(name, tuple(map(Path, files.split(","))))


def parser_name(text: str) -> ParserName | None:
    from fairseq_syntax.syntax.parsers.outside import LIBRARIES  # late, so that --help needs no torch
    from fairseq_syntax.syntax.parsers.saved_parser import DESCRIPTION

    library, colon, model = text.partition(":")
    if colon and library in LIBRARIES and not Path(text, DESCRIPTION).exists():
        return ParserName(folder_or_name(model), library)
    return ParserName(Path(text)) if text else None


def folder_or_name(text: str) -> Path | str:
    """A model on this machine, or one that its library finds by name."""
    return folder if text and (folder := Path(text).expanduser()).is_dir() else text


def treebank_name(text: str) -> TreebankName:
    from fairseq_syntax.syntax.treebanks import TREEBANKS  # late, so that --help answers at once

    name, _, copy = text.partition("=")
    if name in TREEBANKS and not Path(text).is_dir():
        return TreebankName(name, Path(copy) if copy else None)
    return TreebankName(None, Path(text))


def definition(text: str) -> tuple[str, str]:
    """A method, and the kind of layer that it is to read."""
    from fairseq_syntax.syntax.data_bin.layers import LAYERS  # late, so that --help needs no torch

    method, _, kind = text.partition("=")
    if kind not in LAYERS:
        raise ArgumentTypeError(f'cannot be "{text}". Give METHOD=KIND, with one of {", ".join(LAYERS)}')
    return method, kind


def subword_models(text: str) -> tuple[Path, ...] | None:
    """The source's and the target's. `none` gives neither, for text that is in subwords already."""
    if text == "none":
        return ()
    if len(files := several(Path)(text)) > 2:
        raise ArgumentTypeError("takes one file for both languages, or the source's and the target's")
    return (files[0], files[-1]) if files else None


def several(read: Callable[[str], Any]) -> Callable[[str], tuple]:
    """Make an argument type for a list with commas. A repeated item counts once."""

    def items(text: str) -> tuple:
        return tuple(dict.fromkeys(read(item) for item in text.split(",") if item))

    return items


def matching(pattern: str, expected: str, kind: type = str) -> Callable[[str], Any]:
    """Make an argument type for texts of this pattern. `expected` describes them to the user."""

    def value(text: str) -> Any:
        if not re.fullmatch(pattern, text):
            raise ArgumentTypeError(f'cannot be "{text}". Give {expected}')
        return kind(text)

    return value
