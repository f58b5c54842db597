"""Keeps fairseq's reserved tokens out of the text that the translator gets."""

RESERVED_TOKENS = frozenset(("<pad>", "<s>", "</s>"))


def clean_line(tokens: list[str]) -> str:
    """Join tokens into a line in which no word can pass for padding or for the end of the sentence."""
    return " ".join(["<unk>" if token in RESERVED_TOKENS else token for token in tokens])
