"""Parsing a text file into one of the annotation formats."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.parsing.batching import WINDOW, chunks
from fairseq_syntax.progress import progress
from fairseq_syntax.syntax.formats import WRITERS
from fairseq_syntax.syntax.pruning import Pruning
from fairseq_syntax.syntax.words import check_subwords, read_sentences

logger = logging.getLogger(__name__)

PARSER_KINDS = {"conllu": "dependency", "ptb": "constituency", "forest": "constituency"}


def parse_text(parser: Any, path: Path, file_format: str, subwords: str, pruning: Pruning) -> Iterator[str]:
    """One record for each line, empty lines included."""
    lines = in_pieces = tightened = 0
    for chunk in chunks(progress(read_sentences(path, subwords), "parsing")):
        if not lines:
            check_subwords(chunk, subwords, path)
        words = [sentence.words for sentence in chunk]
        if file_format == "forest":
            parses, tight = zip(*parser.forests(words, pruning), strict=True)
            tightened += sum(tight)
        else:
            parses = parser.parse(words)
        yield from (WRITERS[file_format](parse, number) for number, parse in enumerate(parses, lines + 1))
        lines += len(words)
        in_pieces += sum(len(sentence) > WINDOW for sentence in words)
    fitted = f", {tightened} tightened to fit {pruning.max_symbols} symbols" if file_format == "forest" else ""
    logger.info("%d sentences, %d over %d words and parsed in pieces%s", lines, in_pieces, WINDOW, fitted)
