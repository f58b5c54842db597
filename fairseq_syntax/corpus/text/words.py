"""The tokens that a translator sees, and the words that a parser sees."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.common import limits
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.corpus.text.spellings import SPLIT_SIGNS, decode_byte_pieces

SUBWORD_SCHEMES = ("bpe", "sentencepiece", "none")
BPE_MARKER, SENTENCEPIECE_MARKER = "@@", "\u2581"
MOSES_ESCAPES = {
    "&amp;": "&",
    "&apos;": "'",
    "&quot;": '"',
    "&lt;": "<",
    "&gt;": ">",
    "&#124;": "|",
    "&#91;": "[",
    "&#93;": "]",
}
MOSES_ESCAPE = re.compile("|".join(MOSES_ESCAPES))


@dataclass
class Sentence:
    tokens: list[str]
    pieces: list[str]  # the tokens without their subword markers
    words: list[str]
    token_words: list[int]
    raw: str | None = None  # the line before any tokenizer, lowercasing or subwords, where that is known


def read_sentences(path: Path, subwords: str, respells: bool = True) -> Iterator[Sentence]:
    return (checked_sentence(line, subwords, path, number, respells) for number, line in read_rows(path))


def check_subwords(sample: list[Sentence], subwords: str, path: Path) -> None:
    """Refuse text in another subword scheme, where a parser would take pieces or a whole line for a word."""
    lines = [sentence.tokens for sentence in sample if sentence.tokens]
    # Every token is checked, since the first one may be a tag.
    marked = sum(any(token.startswith(SENTENCEPIECE_MARKER) for token in tokens) for tokens in lines)
    if subwords == "bpe" and marked > len(lines) / 2:
        raise InputError(f"{path} is SentencePiece text. Give --subwords sentencepiece, or its pieces pass for words.")
    if subwords == "sentencepiece" and lines and not marked:
        raise InputError(f"{path} has no line that starts with ▁. Leave out --subwords sentencepiece.")


def checked_sentence(line: str, subwords: str, path: Path | str, number: int, respells: bool = True) -> Sentence:
    """Split a user's line with `split_sentence`, and refuse it if it is over the limits."""
    if len(line.split(maxsplit=limits.TOKENS.most)) > limits.TOKENS.most:
        raise InputError(f"{path}:{number}: this line {limits.TOKENS}")
    sentence = split_sentence(line, subwords, respells)
    if limit := limits.exceeded(sentence.words):
        raise InputError(f"{path}:{number}: this line {limit}")
    return sentence


def split_sentence(line: str, subwords: str = "bpe", respells: bool = True) -> Sentence:
    """Split a line as fairseq does, at any run of white space, and join its subwords.

    If it `respells`, byte pieces become characters in the words, and Moses' `@-@` a hyphen.
    """
    tokens = line.split()
    if subwords == "sentencepiece":
        pieces = [token.replace(SENTENCEPIECE_MARKER, "") for token in tokens]
        # A bare marker belongs to the next token. At the end of the line it has none, so it stays a word.
        if tokens and not pieces[-1]:
            pieces[-1] = tokens[-1]
        following = [*tokens[1:], SENTENCEPIECE_MARKER]
        continues = [
            not p or not after.startswith(SENTENCEPIECE_MARKER) for p, after in zip(pieces, following, strict=False)
        ]
    else:
        continues = [subwords == "bpe" and token.endswith(BPE_MARKER) and token != BPE_MARKER for token in tokens[:-1]]
        continues += [False] * bool(tokens)
        pieces = [
            token.removesuffix(BPE_MARKER) if more else token for token, more in zip(tokens, continues, strict=True)
        ]
    words: list[str] = []
    token_words = []
    word = ""
    has_bytes = respells and subwords == "sentencepiece" and "<0x" in line
    for piece, more in zip(_decoded(pieces) if has_bytes else pieces, continues, strict=True):
        token_words.append(len(words))
        word += piece
        if not more:
            word = MOSES_ESCAPE.sub(lambda match: MOSES_ESCAPES[match[0]], word) if "&" in word else word
            words.append(SPLIT_SIGNS.get(word, word) if respells else word)
            word = ""
    return Sentence(tokens, pieces, words, token_words)


def _decoded(pieces: list[str]) -> list[str]:
    """Decode byte pieces. White space keeps the name of its last byte, because a word cannot hold it."""
    return [piece if text.isspace() else text for piece, text in zip(pieces, decode_byte_pieces(pieces), strict=True)]
