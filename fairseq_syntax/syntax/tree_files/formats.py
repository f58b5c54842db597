"""Each annotation format's reader and writer, and which one a file needs."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.common.files import Place
from fairseq_syntax.corpus.annotation import format_of
from fairseq_syntax.syntax.tree_files.brackets import format_brackets, read_brackets
from fairseq_syntax.syntax.tree_files.conllu import format_conllu, read_conllu
from fairseq_syntax.syntax.tree_files.egret import format_forest, read_forests
from fairseq_syntax.syntax.trees.conversion import to_constituency
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest
from fairseq_syntax.syntax.trees.tags import without_tags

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


def read_phrases(path: Path, file_format: str | None = None, keeps_tags: bool = True) -> Iterator[tuple[Place, Forest]]:
    """Read constituency trees or forests from a file of any format. Dependency trees are converted.

    Unless `keeps_tags`, a dependency tree first loses the tags in front of its sentence, such as `<BT>`.
    """
    for place, annotation in READERS[file_format or format_of(path)](path):
        if isinstance(annotation, DependencyTree):
            annotation = to_constituency(annotation if keeps_tags else without_tags(annotation))
        yield place, annotation
