"""More training pairs, made by moving a word's modifier and its translation to other sentences with that word."""
