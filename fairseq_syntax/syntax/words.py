"""The tokens that a translator sees, and the words that a parser sees."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.syntax import limits
from fairseq_syntax.syntax.files import read_lines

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


def read_sentences(path: Path, subwords: str) -> Iterator[Sentence]:
    return (checked_sentence(line, subwords, path, number) for number, line in read_lines(path))


def check_subwords(sample: list[Sentence], subwords: str, path: Path) -> None:
    """Under the wrong scheme, a parser would take pieces for words, or a whole line for one."""
    starts = [sentence.tokens[0] for sentence in sample if sentence.tokens]
    marked = sum(token.startswith(SENTENCEPIECE_MARKER) for token in starts)
    if subwords == "bpe" and marked > len(starts) / 2:
        raise InputError(f"{path} is SentencePiece text. Give --subwords sentencepiece, or its pieces pass for words.")
    if subwords == "sentencepiece" and starts and not marked:
        raise InputError(f"{path} has no line that starts with ▁. Leave out --subwords sentencepiece.")


def checked_sentence(line: str, subwords: str, path: Path | str, number: int) -> Sentence:
    """`split_sentence` for a line of the user's, which may be over the limits."""
    if len(line.split(maxsplit=limits.TOKENS.most)) > limits.TOKENS.most:
        raise InputError(f"{path}:{number}: this line {limits.TOKENS}")
    sentence = split_sentence(line, subwords)
    if limit := limits.exceeded(sentence.words):
        raise InputError(f"{path}:{number}: this line {limit}")
    return sentence


def split_sentence(line: str, subwords: str = "bpe") -> Sentence:
    """Split a line as fairseq does, at any run of white space, and join its subwords."""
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
    for piece, more in zip(pieces, continues, strict=True):
        token_words.append(len(words))
        word += piece
        if not more:
            words.append(MOSES_ESCAPE.sub(lambda match: MOSES_ESCAPES[match[0]], word) if "&" in word else word)
            word = ""
    return Sentence(tokens, pieces, words, token_words)
