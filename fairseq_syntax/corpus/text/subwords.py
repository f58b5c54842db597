"""Learning BPE, reading its codes, and undoing subwords."""

import io
from collections import Counter
from pathlib import Path

from subword_nmt.learn_bpe import learn_bpe

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.corpus.text.spellings import decode_byte_pieces
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER


def join_subwords(line: str, subwords: str) -> str:
    """Join subwords as `--remove-bpe` does, and bytes into characters. A line without markers keeps its words."""
    if subwords == "sentencepiece":
        if SENTENCEPIECE_MARKER not in line:
            return line
        # The markers go first, since bytes may spell one that is text.
        pieces = decode_byte_pieces([piece.replace(SENTENCEPIECE_MARKER, " ") for piece in line.split(" ")])
        # A byte must not start a new line of the output.
        return "".join(" " if piece.isspace() else piece for piece in pieces).strip()
    return f"{line} ".replace("@@ ", "").rstrip() if subwords == "bpe" else line


def learn_codes(counts: Counter[str], merges: int) -> str | None:
    """Learn BPE codes from counts of words. Return None if no pair of characters occurs twice."""
    if not any(len(word) > 1 for word in counts):  # subword-nmt would crash
        return None
    codes = io.StringIO()
    learn_bpe([f"{word} {count}" for word, count in counts.items()], codes, merges, is_dict=True)
    return codes.getvalue() if codes.getvalue().count("\n") > 1 else None


def read_codes(path: Path) -> str:
    """Read the codes of subword-nmt or fastBPE, and return them as subword-nmt writes them.

    They are checked here, because subword-nmt would end the program at a bad line.
    """
    rows = [(number, line.strip(" ")) for number, line in read_rows(path) if line.strip(" ")]
    merges = {number: line.split(" ") for number, line in rows if not line.startswith("#version:")}
    if merges and all(len(fields) == 3 and fields[2].isdigit() for fields in merges.values()):
        # fastBPE adds each pair's count, and marks the end of a word as version 0.2 of subword-nmt does.
        return "#version: 0.2\n" + "".join(f"{first} {second}\n" for first, second, _ in merges.values())
    for number, fields in (merges or {1: []}).items():
        if len(fields) != 2:
            raise InputError(f"{path}:{number}: this is no pair of subwords. Give codes from subword-nmt or fastBPE.")
    if len(merges) == len(rows) and all(second.isdigit() for _, second in merges.values()):
        raise InputError(f"{path} is a vocabulary with counts. Give the codes from subword-nmt or fastBPE.")
    return "".join(line + "\n" for _, line in rows)
