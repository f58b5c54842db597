"""Which training pairs to drop. Dev and test sentences are never dropped."""

from dataclasses import dataclass

from fairseq_syntax.syntax import limits


@dataclass(frozen=True)
class Cleaning:
    max_length: int = 150
    max_ratio: float = 9

    def fault(self, source: list[str], target: list[str]) -> str | None:
        """Why this pair of word lists goes, if it does."""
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
