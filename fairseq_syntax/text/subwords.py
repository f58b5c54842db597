"""Learning BPE, reading its codes, and undoing subwords."""

import io
from collections import Counter
from pathlib import Path

from subword_nmt.learn_bpe import learn_bpe

from fairseq_syntax.errors import InputError
from fairseq_syntax.syntax.files import read_rows
from fairseq_syntax.syntax.spellings import decode_byte_pieces
from fairseq_syntax.syntax.words import SENTENCEPIECE_MARKER


def join_subwords(line: str, subwords: str) -> str:
    """As `fairseq-generate --remove-bpe` does, but bytes become characters. A line without markers keeps its words."""
    if subwords == "sentencepiece":
        if SENTENCEPIECE_MARKER not in line:
            return line
        # A byte must not start a new line of the output.
        pieces = [SENTENCEPIECE_MARKER if piece.isspace() else piece for piece in decode_byte_pieces(line.split(" "))]
        return "".join(pieces).replace(SENTENCEPIECE_MARKER, " ").strip()
    return f"{line} ".replace("@@ ", "").rstrip() if subwords == "bpe" else line


def learn_codes(counts: Counter[str], merges: int) -> str | None:
    """None if no pair of characters occurs twice."""
    if not any(len(word) > 1 for word in counts):  # subword-nmt would crash
        return None
    codes = io.StringIO()
    learn_bpe([f"{word} {count}" for word, count in counts.items()], codes, merges, is_dict=True)
    return codes.getvalue() if codes.getvalue().count("\n") > 1 else None


def read_codes(path: Path) -> str:
    """subword-nmt would end the program at a bad line."""
    rows = [(number, line.strip(" ")) for number, line in read_rows(path) if line.strip(" ")]
    merges = [row for row in rows if not row[1].startswith("#version:")]
    for number, line in merges or [(1, "")]:
        if len(line.split(" ")) != 2:
            raise InputError(f"{path}:{number}: this is no pair of subwords. Give codes from `subword-nmt learn-bpe`.")
    return "".join(line + "\n" for _, line in rows)
