"""The scripts that are written without spaces between their words."""

import re
from collections.abc import Sequence

# These are the insides of character classes. Stored models detokenize by the first two, so their union must stay.
IDEOGRAPHS = "\u2e80-\u303f\u3400-\u9fff\uf900-\ufaff\uff00-\uff60\U00020000-\U0003ffff"  # with their punctuation
KANA = "\u3040-\u30ff\uff61-\uffef"
ALPHABETS = "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer
UNSPACED = IDEOGRAPHS + KANA + ALPHABETS
LONGER_THAN_A_WORD = f"[{IDEOGRAPHS}{KANA}]{{5,}}|[{ALPHABETS}\u200b]{{8,}}"  # a space of no width cuts nothing


def is_unspaced(lines: Sequence[str]) -> bool:
    """Tell whether much of the text is in a script without spaces, and has not been cut into words.

    A quarter is much, because a few Latin names outnumber the ideographs of a Chinese sentence.
    """
    text = " ".join(lines)
    unspaced = _count(f"[{UNSPACED}]+", text)
    return unspaced > _count(r"\S+", text) / 4 and _count(LONGER_THAN_A_WORD, text) > unspaced / 2


def share_of(script: str, lines: Sequence[str]) -> float:
    """Return this script's share of the characters that are written without spaces."""
    text = " ".join(lines)
    return _count(f"[{script}]+", text) / max(_count(f"[{UNSPACED}]+", text), 1)


def _count(pattern: str, text: str) -> int:
    return sum(map(len, re.findall(pattern, text)))
