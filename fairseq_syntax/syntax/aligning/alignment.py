"""Aligning a line's tokens with the words of its annotation, which may split the same characters differently."""

import os
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from fairseq_syntax.corpus.text.spellings import PENN_ESCAPES, SPLIT_SIGNS, decode_byte_pieces, plain_spelling, quoted
from fairseq_syntax.corpus.text.words import MOSES_ESCAPES, Sentence
from fairseq_syntax.syntax.tree_files.brackets import BRACKET_ESCAPES
from fairseq_syntax.syntax.trees.dependency import MultiwordToken

ESCAPES = {escape.casefold(): character for escape, character in (MOSES_ESCAPES | BRACKET_ESCAPES).items()}
LOOSE_ESCAPES = {escape: plain_spelling(sign) for escape, sign in (ESCAPES | SPLIT_SIGNS | PENN_ESCAPES).items()}
ESCAPE = re.compile("|".join(map(re.escape, ESCAPES)))
# Two hyphens are a dash, unless the second one starts an escaped bracket.
LOOSE_ESCAPE = re.compile("|".join([*map(re.escape, LOOSE_ESCAPES), "--(?![lr][rsc]b-)"]))
LOOSE_ESCAPES["--"] = "-"
Range = tuple[int, int]


@dataclass
class Alignment:
    token_words: list[int]  # the word that holds each token's first character
    word_tokens: list[Range]  # the tokens that overlap each word, end excluded


class TextMismatchError(Exception):
    """The annotation has other characters than the line. The message says where they part."""

    def __init__(self, message: str, matched_words: int = 0, line_goes_on: bool = False) -> None:
        """`matched_words` counts words of the line. `line_goes_on` means that the annotation spells only its start."""
        super().__init__(message)
        self.matched_words, self.line_goes_on = matched_words, line_goes_on


def own_alignment(sentence: Sentence) -> Alignment:
    """Align the line's tokens with its own words."""
    owners = sentence.token_words
    starts = [token for token, word in enumerate(owners) if not token or word != owners[token - 1]]
    return Alignment(owners, list(zip(starts, [*starts[1:], len(owners)], strict=False)))


def align(sentence: Sentence, words: list[str], multiword_tokens: Sequence[MultiwordToken] = ()) -> Alignment:
    if words == sentence.words:
        return own_alignment(sentence)
    try:
        return _align(sentence, words, multiword_tokens, loose=False)
    except TextMismatchError:
        return _align(sentence, words, multiword_tokens, loose=True)


def _align(sentence: Sentence, words: list[str], multiword_tokens: Sequence[MultiwordToken], loose: bool) -> Alignment:
    """Align by characters. A `loose` comparison also overlooks the respellings of `spellings.py`."""
    text, tokens = _characters(sentence.pieces, loose)
    annotated, ranges = _characters(words, loose)
    if annotated != text and multiword_tokens:
        forms, owners = _choose_forms(text, words, multiword_tokens, loose)
        annotated, form_ranges = _characters(forms, loose)
        ranges = [form_ranges[owner] for owner in owners]
    if annotated != text or not (tokens and ranges):
        at = len(os.path.commonprefix([annotated, text]))
        word, token = (bisect_right([end for _, end in side], at) for side in (ranges, tokens))
        matched = sentence.token_words[token] if token < len(tokens) else len(sentence.words)
        ours = quoted(words[word]) if word < len(words) else "its end"
        theirs = quoted(sentence.words[matched]) if token < len(tokens) else "the end of the line"
        raise TextMismatchError(f"They part at word {word + 1}: {ours} against {theirs}.", matched, word == len(words))
    word_ends = [end for _, end in ranges]
    token_starts, token_ends = zip(*tokens, strict=True)
    token_words = [min(bisect_right(word_ends, start), len(words) - 1) for start in token_starts]
    word_tokens = []
    for start, end in ranges:
        first = min(bisect_right(token_ends, start), len(tokens) - 1)
        while first and tokens[first - 1] == (start, start):  # a bare subword marker, or a character's first bytes
            first -= 1
        word_tokens.append((first, max(bisect_left(token_starts, end), first + 1)))
    word_tokens[-1] = (word_tokens[-1][0], len(tokens))  # with any invisible tokens after it
    return Alignment(token_words, word_tokens)


def fold(text: str) -> str:
    # NFKD makes the same strings equal as NFKC, and unlike it can be applied piece by piece.
    return "".join(unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold()).split())


_fold_piece = lru_cache(2**16)(fold)  # a text repeats its words and subwords


def _characters(pieces: Sequence[str], loose: bool) -> tuple[str, list[Range]]:
    """Return the characters to compare, and each piece's range in them. Pieces that share an escape all cover it."""
    if loose:
        folded = [plain_spelling(_fold_piece(piece)) for piece in decode_byte_pieces(pieces)]
    else:
        folded = [_fold_piece(piece) for piece in pieces]
    pattern, meanings = (LOOSE_ESCAPE, LOOSE_ESCAPES) if loose else (ESCAPE, ESCAPES)
    text = "".join(folded)
    ranges = [(end - len(piece), end) for piece, end in zip(folded, accumulate(map(len, folded)), strict=True)]
    while escapes := list(pattern.finditer(text)):  # again, for text that was escaped twice
        # By character of the old text: how far it advances in the new one, and how much of that it stands for.
        advances, widths = [1] * len(text), [1] * len(text)
        for escape in escapes:
            length, width = len(escape[0]), len(meanings[escape[0]])
            advances[escape.start() : escape.end()] = [0] * (length - 1) + [width]
            widths[escape.start() : escape.end()] = [width] * length
        moved = [0, *accumulate(advances)]
        ranges = [
            (moved[start], moved[end - 1] + widths[end - 1] if end > start else moved[start]) for start, end in ranges
        ]
        text = pattern.sub(lambda match: meanings[match[0]], text)
    return text, ranges


def _choose_forms(
    text: str, words: list[str], multiword_tokens: Sequence[MultiwordToken], loose: bool
) -> tuple[list[str], list[int]]:
    """Spell each multiword token as its words or as its surface form, whichever the text has.

    Returns those spellings, and for each word the one that stands for it.
    """
    starting = {token.start: token for token in multiword_tokens}
    readings: dict[int, tuple[list[str], list[int]]] = {0: ([], [])}  # by the characters that they have matched
    index = 0
    while index < len(words):
        token = starting.get(index)
        parts = words[index : token.end if token else index + 1]
        spellings = [(parts, range(len(parts))), *([([token.form], [0] * len(parts))] if token else [])]
        candidates = []
        for position, (forms, owners) in readings.items():
            for spelling, offsets in spellings:
                characters, _ = _characters(spelling, loose)
                reading = (forms + spelling, owners + [len(forms) + offset for offset in offsets])
                candidates.append((text.startswith(characters, position), position + len(characters), reading))
        matching = [candidate for candidate in candidates if candidate[0]] or candidates[-1:]
        readings = {position: reading for _, position, reading in reversed(matching)}
        index += len(parts)
    return readings.get(len(text)) or readings[max(readings)]
