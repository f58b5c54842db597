"""Batches of tokens with their syntax, from a data-bin or from new text."""
