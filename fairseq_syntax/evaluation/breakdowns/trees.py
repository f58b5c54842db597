"""Reading the source's trees, from an annotation file or from a data-bin."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_syntax.corpus.annotation import format_of
from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.evaluation.breakdowns.source_syntax import Parses, SourceSyntax, forest_uncertainty
from fairseq_syntax.evaluation.inputs.options import CompareOptions
from fairseq_syntax.evaluation.inputs.texts import Text
from fairseq_syntax.syntax.aligning.matching import AnnotationFile
from fairseq_syntax.syntax.tree_files.formats import Annotation

if TYPE_CHECKING:
    from fairseq_syntax.evaluation.breakdowns.stored_syntax import StoredSplit

Trees = dict[int, Annotation | None]  # by sentence, from 0


def read_syntax(options: CompareOptions, sentences: list[Sentence]) -> SourceSyntax | None:
    """Return None if the options name no source of trees."""
    if options.data_bin:
        return _open(options.data_bin, options.split, options.source, sentences).syntax(options.syntax_layers)
    if not options.annotation:
        return None
    trees = trees_from_file(options.annotation, options.source, sentences, range(len(sentences)))
    parses = Parses(options.annotation.name, list(trees.values()), format_of(options.annotation) == "forest")
    uncertainty = forest_uncertainty(parses) if parses.scored else None
    return SourceSyntax(parses, parses if parses.are_dependencies else None, uncertainty)


def trees_from_file(path: Path, source: Text, sentences: list[Sentence], wanted: Collection[int]) -> Trees:
    """Read the wanted sentences' trees, and check all of them against the text."""
    file = AnnotationFile(path, str(source))
    taken = (file.take(sentence)[0] for sentence in sentences)
    return {index: tree for index, tree in enumerate(taken) if index in wanted}


def _open(path: Path, split: str, source: Text, sentences: list[Sentence]) -> "StoredSplit":
    from fairseq_syntax.evaluation.breakdowns.stored_syntax import (
        StoredSplit,  # late, because only a data-bin needs torch
    )

    return StoredSplit(path, split, source, sentences)
