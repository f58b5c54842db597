"""Which training pairs to drop. Dev and test sentences are never dropped."""

import re
from dataclasses import dataclass

from fairseq_syntax.syntax import limits
from fairseq_syntax.text.tokenizers import UNSPACED

OTHER_UNSPACED = "[\u0e00-\u109f\u1780-\u17ff]"  # Thai, Lao, Tibetan, Burmese and Khmer
UNSPACED_WORD = re.compile(f"({UNSPACED}{{1,2}}|{OTHER_UNSPACED}{{1,5}})")


def estimated_words(words: list[str]) -> list[str]:
    """Cut scripts that are written without spaces into runs of about a word's length, to be counted as words."""
    return [part for word in words for part in ([word] if word.isascii() else UNSPACED_WORD.split(word)) if part]


@dataclass(frozen=True)
class Cleaning:
    max_length: int = 150
    max_ratio: float = 9

    def fault(self, source: list[str], target: list[str]) -> str | None:
        """Say why this pair of word lists is dropped, or return None if it stays."""
        shorter, longer = sorted(map(len, (source, target)))
        if not shorter:
            return "with an empty side"
        if longer > self.max_length:
            return f"over {self.max_length} words"
        if longer > self.max_ratio * shorter:
            return f"with one side over {self.max_ratio:g} times the other"
        if any("\ufffd" in word or len(word) > limits.CHARACTERS.most for word in (*source, *target)):
            return "with a broken word"
        return None
