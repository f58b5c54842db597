"""What a treebank is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Treebank:
    about: str
    read: Callable[[Path], dict[str, Iterable[str]]]  # from the owner's layout to the lines of each file to write
    url: str | None = None
    checksums: dict[str, str] = field(default_factory=dict)  # SHA-256, by file name
    mirrors: dict[str, list[str]] = field(default_factory=dict)  # other addresses, by file name
