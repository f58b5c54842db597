"""A source hides ten words such as 7c among fillers, and its translation lists them by their digits.

The trees say nothing about the translation. They only have to be as large as real ones, and so do the forests.
"""

import random
from collections.abc import Iterable
from pathlib import Path

from benchmarks.positive_control.packing import pack
from fairseq_syntax.syntax.tree_files.conllu import format_conllu
from fairseq_syntax.syntax.tree_files.egret import format_forest
from fairseq_syntax.syntax.trees.dependency import DependencyTree

VALUES = "abcdefghij"
SLOTS = 10
FILLERS = [first + second for first in "xyz" for second in VALUES]
RELATIONS = 6  # on each side of a head
# The posteriors of a forest's trees, and how far each strays from the first. That gives 6 symbols a word.
SHARES, NOISE = (0.6, 0.2, 0.1, 0.06, 0.04), 0.05


def tree_of(words: list[str], ranks: list[float]) -> DependencyTree:
    """The word of the highest rank heads a span, and the spans on its left and right depend on it."""
    heads, relations = [0] * len(words), ["root"] * len(words)

    def attach(start: int, end: int, head: int) -> None:
        if start < end:
            word = max(range(start, end), key=ranks.__getitem__)
            if head:
                side = "left" if word < head else "right"
                heads[word], relations[word] = head, f"{side}{VALUES.index(words[word][-1]) % RELATIONS}"
            attach(start, word, word + 1)
            attach(word + 1, end, word + 1)

    attach(0, len(words), 0)
    return DependencyTree(words, heads, relations)


def write_split(prefix: Path, lengths: Iterable[int]) -> None:
    """Write one sentence of each length, with its translation, its best tree and its forest."""
    draw = random.Random(prefix.name)
    files: dict[str, list[str]] = {"en": [], "xx": [], "en.conllu": [], "en.forest": []}
    for number, length in enumerate(lengths, 1):
        translation = [f"{slot}{draw.choice(VALUES)}" for slot in range(SLOTS)]
        words, ranks = (
            draw.sample(translation + draw.choices(FILLERS, k=length - SLOTS), length),
            [draw.random() for _ in range(length)],
        )
        trees = [tree_of(words, [draw.gauss(rank, NOISE) for rank in ranks]) for _ in SHARES]
        files["en"].append(" ".join(words) + "\n")
        files["xx"].append(" ".join(translation).upper() + "\n")
        files["en.conllu"].append(format_conllu(trees[0], number))
        files["en.forest"].append(format_forest(pack(zip(trees, SHARES, strict=True)), number))
    for suffix, records in files.items():
        Path(f"{prefix}.{suffix}").write_text("".join(records), encoding="utf-8")
