"""Whether an S- line of `fairseq-generate` shows a given source sentence.

Only their characters are compared, so the two may differ in case, tokenization, escapes and subwords.
"""

import re

from fairseq_syntax.syntax.alignment import LOOSE_ESCAPE, LOOSE_ESCAPES, fold
from fairseq_syntax.syntax.spellings import decode_byte_pieces, plain_spelling
from fairseq_syntax.syntax.tags import USUAL_TAGS
from fairseq_syntax.syntax.words import SENTENCEPIECE_MARKER

BYTE = re.compile(r"(<0x[0-9A-F]{2}>)")
UNKNOWN = re.compile(r"<unk>|<0x[0-9a-f]{2}>")  # a byte is left over when the rest of its character is unknown
NEVER_PRINTED = re.compile(r"</?s>")
TAGS = re.compile(rf"^(?:{USUAL_TAGS})+|\[[a-z]{{2}}_[a-z]{{2}}\]$", re.IGNORECASE)  # mBART's comes last


def shows_source(printed: str, source: str) -> bool:
    """Each <unk> of the printed line may stand for any characters, and one of the two lines may lack its tags."""
    if printed == source:
        return True
    ours, theirs = _characters(printed), _characters(source)
    # An escape that an <unk> has cut in two matches only while the escapes are still there.
    for shown, given in ((_unescaped(ours), _unescaped(theirs)), (ours, theirs)):
        if _matches(shown, given) or _matches(TAGS.sub("", shown), given) or _matches(shown, TAGS.sub("", given)):
            return True
    return False


def _characters(line: str) -> str:
    joined = "".join(f"{' '.join(line.split())} ".replace("@@ ", "").split())
    decoded = "".join(decode_byte_pieces([piece for piece in BYTE.split(joined) if piece]))
    return NEVER_PRINTED.sub("", plain_spelling(fold(decoded.replace(SENTENCEPIECE_MARKER, ""))))


def _unescaped(text: str) -> str:
    while LOOSE_ESCAPE.search(text):  # again, for text that was escaped twice
        text = LOOSE_ESCAPE.sub(lambda match: LOOSE_ESCAPES[match[0]], text)
    return text


def _matches(shown: str, given: str) -> bool:
    """Find the known parts from left to right. A regular expression could take exponential time."""
    first, *others = UNKNOWN.split(shown)
    if not others or not given.startswith(first):
        return shown == given
    position = len(first)
    for part in others[:-1]:
        if (start := given.find(part, position)) < 0:
            return False
        position = start + len(part)
    return given[position:].endswith(others[-1])
