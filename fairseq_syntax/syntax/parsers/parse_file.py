"""Parsing a text file into one of the annotation formats."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fairseq_syntax.common.files import STDIN
from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.text.tags import Tags
from fairseq_syntax.corpus.text.token_files import read_with_raw_lines
from fairseq_syntax.corpus.text.words import Sentence, check_subwords
from fairseq_syntax.syntax.aligning.cutting import AnalysedWords, WordCutter
from fairseq_syntax.syntax.parsers import tokenizing
from fairseq_syntax.syntax.parsers.batching import WINDOW, chunks
from fairseq_syntax.syntax.parsers.interface import Parser
from fairseq_syntax.syntax.tree_files.formats import WRITERS
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.pruning import Pruning
from fairseq_syntax.syntax.trees.tags import with_tags

logger = logging.getLogger(__name__)

PARSER_KINDS = {"conllu": "dependency", "ptb": "constituency", "forest": "constituency"}


def parse_text(
    parser: Parser,
    path: Path,
    file_format: str,
    subwords: str,
    pruning: Pruning,
    tags: Tags | None = None,
    tokenizer: str = tokenizing.AUTO,
    language: str | None = None,
    raw: Path | None = None,
) -> Iterator[str]:
    """Parse a text file and yield one record for each line, empty lines included. `raw` has its raw lines."""
    cutter = WordCutter(tags or Tags())
    lines = in_pieces = tightened = 0
    for chunk in chunks(progress(read_with_raw_lines(path, raw, subwords), "parsing")):
        if not lines:
            check_subwords(chunk, subwords, path)
            if tokenizer == tokenizing.AUTO:
                tokenizer = _automatic_tokenizer(parser, chunk, raw or path, language)
            cutter.tokenize = tokenizing.tokenizer_for(parser, tokenizer, language)
        cut = cutter.cut(chunk)
        words = [line.words for line in cut]
        parses: Sequence[Any]
        if file_format == "forest":
            parses, tight = zip(*parser.forests(words, pruning), strict=True)
            tightened += sum(tight)
        else:
            parses = parser.parse(words)
        for number, (line, parse) in enumerate(zip(cut, parses, strict=True), lines + 1):
            if isinstance(parse, DependencyTree) and isinstance(line.words, AnalysedWords):
                parse.multiword_tokens = list(line.words.multiword_tokens)
            yield WRITERS[file_format](with_tags(line.tags, parse), number)
        lines += len(words)
        in_pieces += sum(len(sentence) > WINDOW and parser.parses_in_pieces for sentence in words)
    fitted = f", {tightened} tightened to fit {pruning.max_symbols} symbols" if file_format == "forest" else ""
    logger.info("%d sentences, %d over %d words and parsed in pieces%s", lines, in_pieces, WINDOW, fitted)


def _automatic_tokenizer(parser: Parser, sample: list[Sentence], path: Path, language: str | None) -> str:
    is_raw = sample[0].raw is not None or tokenizing.looks_untokenized(sample)
    chosen = tokenizing.automatic_tokenizer(parser, is_raw, language)
    if is_raw:
        tokenizing.announce("the input" if path == STDIN else str(path), chosen, "the parser")
    return chosen
