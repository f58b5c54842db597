"""Tokens as the translator gets them."""

RESERVED_TOKENS = frozenset(("<pad>", "<s>", "</s>"))


def clean_line(tokens: list[str]) -> str:
    """A line for fairseq, in which no word of the text can pass for padding or for the end of the sentence."""
    return " ".join(["<unk>" if token in RESERVED_TOKENS else token for token in tokens])
