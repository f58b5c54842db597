"""Parsing a text file into one of the annotation formats."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairseq_syntax.errors import InputError
from fairseq_syntax.parsing import tokenizing
from fairseq_syntax.parsing.batching import WINDOW, chunks
from fairseq_syntax.progress import progress
from fairseq_syntax.syntax.cutting import AnalysedWords, Tokenize, WordCutter
from fairseq_syntax.syntax.dependency import DependencyTree
from fairseq_syntax.syntax.files import STDIN
from fairseq_syntax.syntax.formats import WRITERS
from fairseq_syntax.syntax.pruning import Pruning
from fairseq_syntax.syntax.tags import Tags, with_tags
from fairseq_syntax.syntax.words import Sentence, check_subwords, read_sentences

logger = logging.getLogger(__name__)

PARSER_KINDS = {"conllu": "dependency", "ptb": "constituency", "forest": "constituency"}


def parse_text(
    parser: Any,
    path: Path,
    file_format: str,
    subwords: str,
    pruning: Pruning,
    tags: Tags | None = None,
    tokenizer: str = tokenizing.AUTO,
    language: str | None = None,
) -> Iterator[str]:
    """Parse a text file and yield one record for each line, empty lines included."""
    cutter = WordCutter(tags or Tags())
    lines = in_pieces = tightened = 0
    for chunk in chunks(progress(read_sentences(path, subwords), "parsing")):
        if not lines:
            check_subwords(chunk, subwords, path)
            if tokenizer == tokenizing.AUTO:
                tokenizer = _automatic_tokenizer(parser, chunk, path, language if subwords == "sentencepiece" else None)
            cutter.tokenize = tokenizer_for(parser, tokenizer, language)
        cut = cutter.cut(chunk)
        words = [line.words for line in cut]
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


def _automatic_tokenizer(parser: Any, sample: list[Sentence], path: Path, language: str | None) -> str:
    if not tokenizing.looks_untokenized(sample):
        return tokenizing.NONE
    if parser.has_tokenizer:
        chosen = tokenizing.OWN
    else:
        chosen = tokenizing.best_installed(language) if language else tokenizing.NONE
    tokenizing.announce("the input" if path == STDIN else str(path), chosen, "the parser")
    return chosen


def tokenizer_for(parser: Any, name: str, language: str | None) -> Tokenize | None:
    """Return the tokenizer that `name` stands for. It is any choice of --tokenizer but auto."""
    if name == tokenizing.NONE:
        return None
    if name == tokenizing.OWN:
        if not parser.has_tokenizer:
            raise InputError("--tokenizer parser needs a spacy: or stanza: parser. Name another tokenizer.")
        return parser.tokenize
    if language is None and name in ("spacy", "moses"):
        raise InputError(f"--tokenizer {name} has rules for each language. Name the text's with --source-lang.")
    return tokenizing.named_tokenizer(name, language or "")
