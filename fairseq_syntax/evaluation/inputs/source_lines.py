"""Whether an S- line of `fairseq-generate` shows a given source sentence.

Only their characters are compared, so the two may differ in case, tokenization, escapes and subwords.
"""

import re
from itertools import accumulate

from fairseq_syntax.corpus.text.spellings import decode_byte_pieces, plain_spelling
from fairseq_syntax.corpus.text.subwords import join_subwords
from fairseq_syntax.corpus.text.tags import USUAL_TAGS
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER
from fairseq_syntax.syntax.aligning.alignment import LOOSE_ESCAPE, LOOSE_ESCAPES, fold

BYTE = re.compile(r"(<0x[0-9A-F]{2}>)")
UNKNOWN = re.compile(r"<unk>|<0x[0-9a-f]{2}>")  # a byte is left over when the rest of its character is unknown
NEVER_PRINTED = ("<s>", "</s>")  # where a stock data-bin has them as tokens
TAGS = re.compile(rf"^(?:(?:{USUAL_TAGS}) ?)+|\[[a-z]{{2}}_[a-z]{{2}}\]$", re.IGNORECASE)  # mBART's comes last


def shows_source(printed: str, source: str, subwords: str = "bpe") -> bool:
    """Each <unk> of the printed line may stand for any part of one word, and one of the lines may lack its tags."""
    # The stated kind of subwords comes first, since the other kind's marker may be part of the text.
    if printed == source or _matches("".join(join_subwords(printed, subwords).split()), source.split()):
        return True
    ours, theirs = _plain(printed), _plain(source)
    # An escape that an <unk> has cut in two matches only while the escapes are still there.
    for shown, given in ((_unescaped(ours), _unescaped(theirs)), (ours, theirs)):
        visible = " ".join(word for word in given.split() if word not in NEVER_PRINTED)
        readings = ((shown, given), (shown, visible), (TAGS.sub("", shown), given), (shown, TAGS.sub("", given)))
        if any(_matches("".join(line.split()), words.split()) for line, words in readings):
            return True
    return False


def _plain(line: str) -> str:
    """Join the subwords of either kind, and give each word one spelling for all its forms."""
    joined = join_subwords(join_subwords(" ".join(line.split()), "bpe"), "sentencepiece")
    decoded = "".join(decode_byte_pieces([piece for piece in BYTE.split(joined) if piece]))
    return " ".join(plain_spelling(fold(word)) for word in decoded.replace(SENTENCEPIECE_MARKER, " ").split())


def _unescaped(text: str) -> str:
    while LOOSE_ESCAPE.search(text):  # again, for text that was escaped twice
        text = LOOSE_ESCAPE.sub(lambda match: LOOSE_ESCAPES[match[0]], text)
    return text


def _matches(shown: str, words: list[str]) -> bool:
    """Follow every position that `shown` can have reached. A regular expression could take exponential time."""
    text, (first, *others) = "".join(words), UNKNOWN.split(shown)
    word_ends = [end for word, end in zip(words, accumulate(map(len, words)), strict=True) for _ in word] + [len(text)]
    reached = {len(first)} if text.startswith(first) else set()
    for part in others:
        earliest = {word_ends[position]: position for position in sorted(reached, reverse=True)}  # in each word
        starts = {start for end, position in earliest.items() for start in range(position, end + 1)}
        reached = {start + len(part) for start in starts if text.startswith(part, start)}
    return len(text) in reached
