"""Parsing from Python, with any parser that the commands take."""

import logging
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.tensors.hardware import best_device
from fairseq_syntax.corpus.text.scripts import is_unspaced
from fairseq_syntax.corpus.text.tags import USUAL_TAGS, Tags
from fairseq_syntax.corpus.text.words import checked_sentence
from fairseq_syntax.syntax.aligning.cutting import WordCutter
from fairseq_syntax.syntax.display.svg import draw_tree
from fairseq_syntax.syntax.parsers import saved_parser, tokenizing
from fairseq_syntax.syntax.parsers.interface import Parser
from fairseq_syntax.syntax.parsers.naming import parser_folder
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest
from fairseq_syntax.syntax.trees.pruning import FOREST_MARGIN, MAX_SYMBOLS, Pruning

logger = logging.getLogger(__name__)

Sentences = Iterable[str | list[str]]


class Drawn:
    """A tree that draws itself equals a plain one with the same content. A dataclass would compare the classes."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DependencyTree | Forest) and vars(self) == vars(other)


class DrawnDependencyTree(Drawn, DependencyTree):
    """A tree that a notebook shows as a drawing."""

    def _repr_svg_(self) -> str | None:
        return draw_tree(self) or None


class DrawnForest(Drawn, Forest):
    """A constituency tree or a forest that a notebook shows as a drawing."""

    def _repr_svg_(self) -> str | None:
        return draw_tree(self, scored=any(edge.score for edge in self.edges)) or None


def _drawn(tree: DependencyTree | Forest) -> DependencyTree | Forest:
    return (DrawnForest if isinstance(tree, Forest) else DrawnDependencyTree)(**vars(tree))


class TextParser:
    """Parses lists of sentences. A string is tokenized and loses its tags, and a list of words is taken as it is."""

    def __init__(self, parser: Parser, name: str, tokenizer: str, language: str) -> None:
        self.parser, self.name, self.tokenizer, self.language = parser, name, tokenizer, language

    def words(self, sentences: Sentences) -> list[list[str]]:
        """Return the words that the trees and states are about."""
        if isinstance(sentences, str):
            raise TypeError("give a list of sentences, not one string")
        given = list(sentences)
        texts = [
            checked_sentence(sentence, "none", "the input", number)
            for number, sentence in enumerate(given, 1)
            if isinstance(sentence, str)
        ]
        cut = iter(self._cutter.cut(texts) if texts else [])
        words = [next(cut).words if isinstance(sentence, str) else list(sentence) for sentence in given]
        if is_unspaced([" ".join(sentence) for sentence in words]):
            logger.warning("this text has not been cut into words. Give load_parser its language, zh or ja.")
        return words

    def parse(self, sentences: Sentences) -> list[DependencyTree | Forest]:
        """Return each sentence's best tree. A constituency tree is a `Forest` with one hyperedge for each node."""
        saved_parser.check_gives(self.parser, self.parser.kind, self.name)
        return list(map(_drawn, self.parser.parse(self.words(sentences))))

    def states(self, sentences: Sentences) -> list[np.ndarray]:
        """Return the states that SAWR reads: for each sentence [words + 1, dim] in float16, with the root's last."""
        saved_parser.check_gives(self.parser, "states", self.name)
        return self.parser.states(self.words(sentences))

    def forests(
        self, sentences: Sentences, margin: float = FOREST_MARGIN, max_symbols: int = MAX_SYMBOLS
    ) -> list[Forest]:
        """Return each sentence's packed forest, pruned as by --forest-margin and --max-symbols."""
        saved_parser.check_gives(self.parser, "forest", self.name)
        forests = self.parser.forests(self.words(sentences), Pruning(margin, max_symbols))
        return [DrawnForest(**vars(forest)) for forest, _ in forests]

    @cached_property
    def _cutter(self) -> WordCutter:
        tokenizer = self.tokenizer
        if tokenizer == tokenizing.AUTO:
            tokenizer = tokenizing.automatic_tokenizer(self.parser, True, self.language)
            if tokenizer == tokenizing.NONE:
                logger.warning("no tokenizer for %s is installed, so sentences are split at spaces", self.language)
        return WordCutter(Tags(USUAL_TAGS), tokenizing.tokenizer_for(self.parser, tokenizer, self.language))


def load_parser(
    name: str | os.PathLike,
    kind: str | None = None,
    *,
    tokenizer: str = tokenizing.AUTO,
    language: str = "en",
    cpu: bool = False,
) -> TextParser:
    """Open a folder from `train-parser`, or `spacy:NAME`, `stanza:LANGUAGE` or `hf:NAME`, on a GPU unless `cpu`.

    `kind="constituency"` asks Stanza for that model. `tokenizer` is as the commands' --tokenizer: by default the
    parser's own, or else the best one that is installed for `language`.
    """
    if kind not in (None, *saved_parser.PARSERS):
        raise InputError(f"kind={kind!r} is unknown. Choose {' or '.join(saved_parser.PARSERS)}.")
    if tokenizer not in tokenizing.CHOICES:
        raise InputError(f"tokenizer={tokenizer!r} is unknown. Choose from {', '.join(tokenizing.CHOICES)}.")
    parser = saved_parser.load_parser(parser_folder(Path(name), kind), kind).to(best_device(cpu))
    return TextParser(parser, str(name), tokenizer, language)
