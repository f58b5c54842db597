"""Sizes far beyond real use. Input over one of them is refused as it is read, before it can exhaust the memory."""

from typing import NamedTuple


class Limit(NamedTuple):
    most: int
    unit: str
    fix: str

    def __str__(self) -> str:
        """Describe the limit in words that continue "this line" or "sentence N"."""
        return f"has over {self.most:,} {self.unit}. {self.fix}"


BYTES = Limit(8_000_000, "bytes", "Give each sentence its own line, ended by a newline.")
TOKENS = Limit(10_000, "tokens", "Split it into sentences.")
WORDS = Limit(TOKENS.most, "words", "Split it into sentences, or mend the end of this one.")
CHARACTERS = Limit(5_000, "characters in one word", "Tokenize it, or remove it.")
NESTING = Limit(2 * WORDS.most, "levels of brackets", "Check that its brackets close.")
HYPEREDGES = Limit(200_000, "hyperedges", "Prune it, or split the sentence.")
TAILS = Limit(5 * HYPEREDGES.most, "tails in all", HYPEREDGES.fix)


def exceeded(words: list[str]) -> Limit | None:
    """Return the limit that a sentence's words are over, if any."""
    if len(words) > WORDS.most:
        return WORDS
    return CHARACTERS if max(map(len, words), default=0) > CHARACTERS.most else None
