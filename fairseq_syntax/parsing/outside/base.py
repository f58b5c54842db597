"""What the parser of another library must offer. It runs from a folder with its own copy of that library's files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from fairseq_syntax.parsing.batching import Words

Settings = dict[str, Any]  # stored as JSON beside the files


class OutsideParser(ABC):
    has_tokenizer = True
    gives_scores = False
    parses_in_pieces = False  # whether a sentence over the window is cut up

    def __init__(self, folder: Path, kind: str, settings: Settings) -> None:
        self.folder, self.kind, self.settings = folder, kind, settings
        self.device = torch.device("cpu")

    @staticmethod
    @abstractmethod
    def gather(name: str, kind: str, folder: Path) -> Settings:
        """Put into `folder` the files of the model that the user named. The same model must give the same bytes."""

    @property
    @abstractmethod
    def layers(self) -> tuple[str, ...]:
        """The kinds of layer that it can make."""

    @property
    @abstractmethod
    def state_dim(self) -> int: ...

    def to(self, device: torch.device | str) -> Self:
        self.device = torch.device(device)
        return self

    def tokenize(self, texts: list[str]) -> Sequence[Words]:
        """Cut each text into words. Each text is one sentence, and none is empty."""
        raise NotImplementedError

    def parse(self, sentences: Sequence[Words], scored: bool = False) -> list[Any]:
        """Return one tree for each sentence, over exactly its words."""
        raise NotImplementedError

    @abstractmethod
    def states(self, sentences: Sequence[Words]) -> list[np.ndarray]:
        """Return each sentence's states, [words + 1, dim] in float16, with the state of the whole sentence last."""

    @abstractmethod
    def forget_training(self, copy: Path) -> None:
        """Overwrite the weights in a `copy` of this parser's folder with those that training would start from."""


def link(original: Path, place: Path) -> None:
    """Link to a file instead of copying it. A model can take gigabytes, so it is copied only into a data-bin."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if not place.exists():
        place.symlink_to(original.resolve())
