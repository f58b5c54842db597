"""Which training pairs to drop for their lengths. Dev and test sentences are never dropped."""

import re
from dataclasses import dataclass

from fairseq_syntax.common import limits
from fairseq_syntax.corpus.text.scripts import ALPHABETS, IDEOGRAPHS, KANA, UNSPACED

ANY_UNSPACED = re.compile(f"[{UNSPACED}]")
UNSPACED_WORD = re.compile(f"([{IDEOGRAPHS}{KANA}]{{1,2}}|[{ALPHABETS}]{{1,5}})")


def estimated_words(words: list[str]) -> list[str]:
    """Cut scripts that are written without spaces into runs of about a word's length, to be counted as words."""
    line = " ".join(words)
    return " ".join(UNSPACED_WORD.split(line)).split() if not line.isascii() and ANY_UNSPACED.search(line) else words


@dataclass(frozen=True)
class Cleaning:
    max_length: int = 150
    max_ratio: float = 9

    @property
    def too_long(self) -> str:
        return f"over {self.max_length} words"

    @property
    def too_unequal(self) -> str:
        return f"with one side over {self.max_ratio:g} times the other"

    def fault(self, source: list[str], target: list[str]) -> str | None:
        """Say why this pair of word lists is dropped, or return None if it stays."""
        shorter, longer = sorted((len(source), len(target)))
        if not shorter:
            return "with an empty side"
        if longer > self.max_length:
            return self.too_long
        if longer > self.max_ratio * shorter:
            return self.too_unequal
        words = source + target
        text, most = "".join(words), limits.CHARACTERS.most
        if "\ufffd" in text or (len(text) > most and max(map(len, words)) > most):
            return "with a broken word"
        return None

    def too_many_lost(self, dropped: dict[str, int], pairs: int) -> str | None:
        """Say what is wrong if over a fifth of the pairs were dropped for their lengths."""
        advice = {
            self.too_long: "Raise --max-length, or split the text into sentences.",
            self.too_unequal: "Check that the sides are aligned and are cut into words alike, or raise --max-ratio.",
        }
        lost = {why: dropped[why] for why in advice if dropped.get(why)}
        if 5 * sum(lost.values()) <= pairs:
            return None
        causes = " and ".join(f"{count} {why}" for why, count in lost.items())
        return f"loses over a fifth of its {pairs} training pairs: {causes}. {' '.join(map(advice.__getitem__, lost))}"
