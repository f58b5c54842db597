"""RIBES (Isozaki et al. 2010), which scores a translation by the order of its words."""

import math
from collections import defaultdict
from itertools import combinations

PRECISION_POWER, BREVITY_POWER = 0.25, 0.10  # the paper's alpha and beta, at their customary values


def ribes(translation: list[str], reference: list[str]) -> float:
    """Multiply the share of word pairs that are in the reference's order by a precision and a brevity penalty."""
    ranks = word_ranks(translation, reference)
    if len(ranks) > 1:
        in_order = sum(first < second for first, second in combinations(ranks, 2)) / math.comb(len(ranks), 2)
    elif len(ranks) == len(reference) == 1:  # a reference of one word has no order to get wrong
        in_order = 1.0
    else:
        return 0.0
    precision = len(ranks) / len(translation)
    brevity = min(1.0, math.exp(1 - len(reference) / len(translation)))
    return in_order * precision**PRECISION_POWER * brevity**BREVITY_POWER


def word_ranks(translation: list[str], reference: list[str]) -> list[int]:
    """Give each word of the translation its position in the reference, and leave out the words that have none.

    A repeated word is placed by the shortest run of words that ends or starts with it and occurs just once in
    each sentence. Of two equally short runs, the one that ends with it wins.
    """
    ours, theirs = _positions(translation), _positions(reference)
    ranks = []
    for position, word in enumerate(translation):
        runs = [_unique_run(translation, reference, position, ours[word], theirs[word], step) for step in (-1, 1)]
        if found := [run for run in runs if run]:
            ranks.append(min(found, key=lambda run: run[0])[1])
    return ranks


def _positions(words: list[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for position, word in enumerate(words):
        positions[word].append(position)
    return positions


def _unique_run(
    translation: list[str], reference: list[str], position: int, ours: list[int], theirs: list[int], step: int
) -> tuple[int, int] | None:
    """Grow a run from `position` in the direction `step`, until just one of `ours` and one of `theirs` share it.

    Return the number of words that it has gained, and the word's position in the reference.
    """
    offset = 0
    while theirs:
        if len(ours) == len(theirs) == 1:
            return abs(offset), theirs[0]
        offset += step
        if not 0 <= position + offset < len(translation):
            break
        word = translation[position + offset]
        ours = [at for at in ours if 0 <= at + offset < len(translation) and translation[at + offset] == word]
        theirs = [at for at in theirs if 0 <= at + offset < len(reference) and reference[at + offset] == word]
    return None
