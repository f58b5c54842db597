"""The control of tree targets: trees that follow from the words' spelling, so that a model can learn them."""

import zlib

from fairseq_syntax.syntax.trees.dependency import DependencyTree

CLASSES = 40  # about as many as a treebank has relations


def surface_tree(words: list[str]) -> DependencyTree:
    """The longest word heads all others, and a word's relation is a hash of the next word."""
    longest = max(range(len(words)), key=lambda index: len(words[index]), default=0)
    heads = [0 if index == longest else longest + 1 for index in range(len(words))]
    return DependencyTree(words, heads, [_word_class(word) for word in [*words, ""][1:]])


def _word_class(word: str) -> str:
    return f"class{zlib.crc32(word.encode()) % CLASSES}"
