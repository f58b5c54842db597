"""How large a difference in BLEU a comparison could have detected, and what a smaller one would need."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from fairseq_syntax.evaluation.significance import LEVEL, RESAMPLES, SEED, Scored, luck_of_training

POWER = 0.8  # the chance of a significant result at which a difference counts as detectable
SMALL_DIFFERENCE = 0.5
MOST_SENTENCES, MOST_SEEDS = 10**7, 1000  # where the searches end


@dataclass
class Power:
    detectable: float
    sentences_needed: int  # for the small difference
    # If the seeds vary too much for any test set, `sentences_needed` counts only the noise of the sentences.
    limited_by_seeds: bool = False
    seeds_needed: int | None = None  # in that case, the fewest that would do on an unlimited test set


def power_of(ours: Scored, theirs: Scored) -> Power | None:
    """Estimate it from the noise that the test of their difference has found. Return None if there is none."""
    resampled = ours.resampled - theirs.resampled
    sampling, luck = resampled - resampled.mean(), luck_of_training([ours.score, theirs.score])
    if np.allclose(sampling, 0):
        return None
    systems = [system for system in (ours, theirs) if system.score.spread]
    whole = sum(np.var(system.score.seeds, ddof=1) / len(system.score.seeds) for system in systems)
    lasting = sum(_lasting_variance(system) / len(system.score.seeds) for system in systems)
    lasting_share, sentences = lasting / whole if whole else 0.0, ours.statistics.shape[1]

    def detectable_with(size: int) -> float:
        shrinking = sentences / size  # a variance falls in proportion to the number of sentences
        luck_left = lasting_share + (1 - lasting_share) * shrinking
        return _detectable(sampling * shrinking**0.5 + luck * luck_left**0.5)

    sizes = range(1, MOST_SENTENCES)
    enough = bisect_left(sizes, True, key=lambda size: detectable_with(size) <= SMALL_DIFFERENCE)
    if enough < len(sizes):
        return Power(detectable_with(sentences), _rounded_up(sizes[enough]))
    without_luck = math.ceil(sentences * (_detectable(sampling) / SMALL_DIFFERENCE) ** 2)
    return Power(detectable_with(sentences), _rounded_up(without_luck), True, _seeds_needed(systems))


def _detectable(noise: np.ndarray) -> float:
    """A difference must pass the interval's half width, and by enough to do so even when the noise is against it."""
    return float(np.quantile(np.abs(noise), [1 - LEVEL, 2 * POWER - 1]).sum())


def _lasting_variance(system: Scored) -> float:
    """Return the variance between seeds that no test set would remove.

    Seeds also differ because each is lucky on other sentences. The resamples show how large that part is.
    """
    moves = system.resampled_seeds - np.array(system.score.seeds)[:, None]  # [seeds, resamples]
    return max(float(np.var(system.score.seeds, ddof=1) - moves.var(0, ddof=1).mean()), 0.0)


def _seeds_needed(systems: list[Scored]) -> int | None:
    variance = sum(map(_lasting_variance, systems))
    for seeds in range(min((len(system.score.seeds) for system in systems), default=MOST_SEEDS) + 1, MOST_SEEDS):
        luck = np.random.default_rng(SEED).standard_t(len(systems) * (seeds - 1), RESAMPLES)
        if _detectable(luck * (variance / seeds) ** 0.5) <= SMALL_DIFFERENCE:
            return seeds
    return None


def _rounded_up(number: int) -> int:
    """Keep two digits, since the estimate is rough."""
    unit = 10 ** max(len(str(number)) - 2, 0)
    return math.ceil(number / unit) * unit
