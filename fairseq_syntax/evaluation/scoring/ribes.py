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
    for position in range(len(translation)):
        runs = [_unique_run(translation, position, step, ours, theirs) for step in (-1, 1)]
        if found := [run for run in runs if run]:
            ranks.append(min(found, key=lambda run: run[0])[1])
    return ranks


def _positions(words: list[str]) -> dict[str, int]:
    """Give each word its positions as the bits of a number, so that one operation follows all its occurrences."""
    positions: dict[str, int] = defaultdict(int)
    for position, word in enumerate(words):
        positions[word] |= 1 << position
    return positions


def _unique_run(
    translation: list[str], position: int, step: int, in_translation: dict[str, int], in_reference: dict[str, int]
) -> tuple[int, int] | None:
    """Grow a run from `position` in the direction `step`, until it occurs just once in each sentence.

    Return the number of words that it has gained, and the word's position in the reference.
    """
    ours = theirs = -1  # the places at which the run's newest word could stand; at first, all
    for gained, at in enumerate(range(position, len(translation) if step > 0 else -1, step)):
        ours &= in_translation[translation[at]]
        theirs &= in_reference[translation[at]]
        if not theirs:
            break
        if ours.bit_count() == theirs.bit_count() == 1:
            return gained, theirs.bit_length() - 1 - gained * step
        ours, theirs = (ours << 1, theirs << 1) if step > 0 else (ours >> 1, theirs >> 1)
    return None
