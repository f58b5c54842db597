"""Training pairs that teach nothing new, or that give away a valid or test sentence."""

import hashlib
import re
import unicodedata
from typing import NamedTuple

from fairseq_syntax.corpus.corpus import Languages, Row
from fairseq_syntax.corpus.text.tags import USUAL_TAGS

REPEATED, UNTRANSLATED = "repeated", "untranslated"
SOURCE_IN_TEST = "with a source that is in valid or test"
SIDE_HELD_OUT = "with a side that was cut off for valid or test"
LEADING_TAGS = re.compile(rf"(?:\s*(?:{USUAL_TAGS})(?=\s))*")


class Keys(NamedTuple):
    """Numbers that stand for the two sides of a pair."""

    source: int
    target: int

    @property
    def pair(self) -> int:
        return self.source << 64 | self.target


def keys_of(row: Row, languages: Languages) -> Keys:
    return Keys(_key(row[languages[0]][0]), _key(row[languages[1]][0]))


def _key(line: str) -> int:
    """Lines are the same if they differ only in tags, case and spaces, which a treatment may level."""
    text = "".join(LEADING_TAGS.sub("", line, count=1).split()).casefold()
    return int.from_bytes(hashlib.blake2b(unicodedata.normalize("NFC", text).encode(), digest_size=8).digest())


class Repeats:
    def __init__(self) -> None:
        self.tested_sources: set[int] = set()
        self.held_out_sides: set[int] = set()
        self._kept: set[int] = set()

    def fault(self, keys: Keys, keeps_repeats: bool) -> str | None:
        """Say why this training pair is dropped, or note that it stays and return None."""
        if not self.held_out_sides.isdisjoint(keys):
            return SIDE_HELD_OUT
        if not keeps_repeats:
            if keys.source in self.tested_sources:
                return SOURCE_IN_TEST
            if keys.source == keys.target:
                return UNTRANSLATED
            if keys.pair in self._kept:
                return REPEATED
        self._kept.add(keys.pair)
        return None
