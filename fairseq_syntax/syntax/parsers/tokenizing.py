"""Which tokenizer gives a parser its words."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.scripts import is_unspaced
from fairseq_syntax.corpus.text.tokenizers import (
    TOKENIZERS,
    Fugashi,
    Jieba,
    MendedMoses,
    Moses,
    SpacyRules,
    usual_tokenizer,
)
from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.syntax.aligning.cutting import Tokenize

if TYPE_CHECKING:  # --help reads the choices here, and must not wait for torch
    from fairseq_syntax.syntax.parsers.interface import Parser

logger = logging.getLogger(__name__)

AUTO, NONE, OWN = "auto", "none", "parser"
NAMED = {"spacy": SpacyRules, "moses": MendedMoses, "jieba": Jieba, "fugashi": Fugashi}
CHOICES = (AUTO, NONE, OWN, *NAMED)
NO_OWN_TOKENIZER = "--tokenizer parser needs a spacy: or stanza: parser. Name another tokenizer."
LETTER = r"[\w\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff]"  # with the vowel signs that \w lacks
CLOSING = r"[%\"”’')\]]*"
UNTOKENIZED = re.compile(
    rf"{LETTER}{CLOSING}[,;?!。，、？！।۔؟،]{CLOSING}(?: |$)"  # punctuation that sticks to a word
    rf"|{LETTER}{{2}}{CLOSING}\.{CLOSING}$"  # a full stop only at the line's end, since abbreviations keep theirs
    rf"|(?:^| )\({LETTER}"
    r"|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{20}"  # Thai, Lao, Burmese or Khmer without spaces
)
UNTOKENIZED_SHARE = 0.25  # text looks untokenized if over this share of its lines does


def looks_untokenized(sample: Sequence[Sentence]) -> bool:
    lines = [" ".join(sentence.words) for sentence in sample if sentence.words]
    found = sum(bool(UNTOKENIZED.search(line)) for line in lines)
    return found > UNTOKENIZED_SHARE * len(lines) or is_unspaced(lines)


def named_tokenizer(name: str, language: str, first_rules: bool = False) -> Tokenize:
    """With `first_rules`, Moses is sacremoses as it is, which the data-bins of earlier releases need."""
    tokenizer = (Moses if first_rules and name == "moses" else NAMED[name])(language)
    return lambda texts: [tokenizer.tokenize(text) for text in texts]


def named_detokenizer(name: str, language: str) -> Callable[[list[str]], str]:
    """Return what undoes a translator's tokenizer. That is loaded on first use, since raw lines need none."""
    tokenizer = cache(lambda: TOKENIZERS[name](language))
    return lambda words: tokenizer().detokenize(words)


def tokenizer_for(parser: "Parser", name: str, language: str | None) -> Tokenize | None:
    """Return the tokenizer that `name` stands for. It is any choice of --tokenizer but auto."""
    if name == NONE:
        return None
    if name == OWN:
        if not parser.has_tokenizer:
            raise InputError(NO_OWN_TOKENIZER)
        return parser.tokenize
    if language is None and name in ("spacy", "moses"):
        raise InputError(f"--tokenizer {name} has rules for each language. Name the text's with --source-lang.")
    return named_tokenizer(name, language or "")


def automatic_tokenizer(parser: "Parser", is_raw: bool, language: str | None, in_use: str | None = None) -> str:
    """Choose for --tokenizer auto. `in_use` is what cuts this text for other parsers, if there are any."""
    if parser.has_tokenizer:
        return OWN if is_raw or in_use not in (None, NONE) else NONE
    return in_use or (_best_installed(language) if is_raw and language else NONE)


def _best_installed(language: str) -> str:
    """Name the installed tokenizer whose words are most like a treebank's, or `none` if no suitable one is there."""
    usual = usual_tokenizer(language)
    for name in ("spacy", usual) if usual == "moses" else (usual,):
        try:
            named_tokenizer(name, language)
        except InputError:
            continue
        return name
    return NONE


def announce(text_name: str, tokenizer: str, parser_name: str) -> None:
    """Say what becomes of an untokenized text."""
    if tokenizer == NONE:
        logger.warning(
            '%s looks untokenized and has no tokenizer, so %s gets words like "end." and parses worse. '
            "Give --tokenizer with one of %s, or --tokenizer none to keep these words.",
            *(text_name, parser_name, ", ".join(NAMED)),
        )
    else:
        origin = tokenizer if tokenizer in NAMED else "the outside parser's tokenizer"
        logger.info("%s looks untokenized, so %s gets its words from %s", text_name, parser_name, origin)
