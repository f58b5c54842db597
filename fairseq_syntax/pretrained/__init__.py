"""Translation models of the `transformers` library: their families, their text, and their weights."""
