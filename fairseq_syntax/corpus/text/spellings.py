"""The ways in which tokenizers and parsers respell a text."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
AROUND_BYTES = re.compile(r"(<0x[0-9A-F]{2}>)")
# Moses sets a sign apart as @-@ where it has cut a word at it.
SPLIT_SIGNS = {f"@{sign}@": sign for sign in "-/,."}
PENN_ESCAPES = {"\\/": "/", "\\*": "*"}
# Penn's `` and '' are two signs each, so a double quote counts as two single ones.
PLAIN_SIGNS = str.maketrans(
    dict.fromkeys("`‘’‚‛‹›", "'") | dict.fromkeys('"“”„‟«»', "''") | dict.fromkeys("‐‒−–—―", "-")
)


def decode_byte_pieces(pieces: Sequence[str]) -> list[str]:
    """SentencePiece spells a rare character as its bytes, `<0xC3> <0xA9>`. These two become "" and "é".

    Bytes that spell no character stay as they are. A piece of byte-level BPE may hold several, and other text too.
    """
    if not any("<0x" in piece for piece in pieces):
        return list(pieces)
    parts = [(index, part) for index, piece in enumerate(pieces) for part in AROUND_BYTES.split(piece) if part]
    decoded = [""] * len(pieces)
    for (index, _), text in zip(parts, _decode_runs([part for _, part in parts]), strict=True):
        decoded[index] += text
    return decoded


def _decode_runs(pieces: Sequence[str]) -> list[str]:
    decoded: list[str] = []
    for are_bytes, group in groupby(pieces, key=lambda piece: bool(BYTE_PIECE.fullmatch(piece))):
        run = list(group)
        if not are_bytes:
            decoded += run
            continue
        done = 0
        for character in bytes(int(piece[3:5], 16) for piece in run).decode(errors="surrogateescape"):
            size = len(character.encode(errors="surrogateescape"))
            is_stray = unicodedata.category(character) == "Cs"
            decoded += [run[done]] if is_stray else [""] * (size - 1) + [character]
            done += size
    return decoded


def is_invisible(character: str) -> bool:
    """Tell whether this is a control character, joiner, direction mark, soft hyphen or variation selector."""
    return unicodedata.category(character) in ("Cc", "Cf") or "\ufe00" <= character <= "\ufe0f"


def plain_spelling(text: str) -> str:
    """Give all quotes one spelling, all dashes another and all i's a third, and remove invisible characters."""
    # Turkish lowercases I without a dot, and its dotted capital to a plain i. Case folding does neither.
    text = text.replace("\u0131", "i").replace("i\u0307", "i")
    return "".join(character for character in text.translate(PLAIN_SIGNS) if not is_invisible(character))


def quoted(word: str) -> str:
    """Quote a word for a message, with names for the characters that a terminal would not show."""
    shown = (
        f"<{unicodedata.name(character, f'U+{ord(character):04X}')}>"
        if is_invisible(character) or not character.isprintable()
        else character
        for character in word
    )
    return f'"{"".join(shown)}"'
