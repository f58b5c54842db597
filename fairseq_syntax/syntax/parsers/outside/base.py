"""The parser of another library, which runs from a folder with its own copy of that library's files."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, Self

import torch

from fairseq_syntax.syntax.parsers.interface import Parser

Settings = dict[str, Any]  # stored as JSON beside the files


class OutsideParser(Parser[Any]):
    has_tokenizer = True

    def __init__(self, folder: Path, kind: str, settings: Settings) -> None:
        self.folder, self.kind, self.settings = folder, kind, settings
        self.device = torch.device("cpu")

    @staticmethod
    @abstractmethod
    def gather(name: str, kind: str, folder: Path) -> Settings:
        """Put into `folder` the files of the model that the user named. The same model must give the same bytes."""

    def to(self, device: torch.device | str) -> Self:
        self.device = torch.device(device)
        return self

    @abstractmethod
    def forget_training(self, copy: Path) -> None:
        """Overwrite the weights in a `copy` of this parser's folder with those that training would start from."""


def link(original: Path, place: Path) -> None:
    """Link to a file instead of copying it. A model can take gigabytes, so it is copied only into a data-bin."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if not place.exists():
        place.symlink_to(original.resolve())
