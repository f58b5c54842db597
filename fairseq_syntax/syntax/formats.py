"""Each annotation format's reader and writer, and which one a file needs."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.syntax.brackets import format_brackets, read_brackets
from fairseq_syntax.syntax.conllu import format_conllu, read_conllu
from fairseq_syntax.syntax.conversion import to_constituency
from fairseq_syntax.syntax.dependency import DependencyTree
from fairseq_syntax.syntax.egret import format_forest, read_forests
from fairseq_syntax.syntax.files import Place
from fairseq_syntax.syntax.forest import Forest

Annotation = DependencyTree | Forest

READERS: dict[str, Callable[[Path], Iterator[tuple[Place, Annotation]]]] = {
    "conllu": read_conllu,
    "ptb": read_brackets,
    "forest": read_forests,
}
WRITERS: dict[str, Callable[[Any, int], str]] = {  # each takes the annotation and its line's number
    "conllu": format_conllu,
    "ptb": lambda tree, _: format_brackets(tree) + "\n",
    "forest": format_forest,
}
SUFFIXES = dict.fromkeys((".conllu", ".conll", ".conllx", ".conll09"), "conllu") | {".ptb": "ptb", ".forest": "forest"}


def format_of(path: Path) -> str:
    """Tell a file's format from its name. Bracket files go by many names, so they are the default."""
    return SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix, "ptb")


def read_phrases(path: Path, file_format: str | None = None) -> Iterator[tuple[Place, Forest]]:
    """Read constituency trees or forests from a file of any format. Dependency trees are converted."""
    for place, annotation in READERS[file_format or format_of(path)](path):
        yield place, to_constituency(annotation) if isinstance(annotation, DependencyTree) else annotation
