"""How large a difference in BLEU a comparison could have detected, and what a smaller one would need."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from fairseq_syntax.evaluation.scoring.noise import Noise, Resampled, noise_of
from fairseq_syntax.evaluation.scoring.significance import LEVEL, ROUNDING
from fairseq_syntax.evaluation.scoring.student import t_bound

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


def power_of(ours: Resampled, theirs: Resampled) -> Power | None:
    """Estimate it from the noise that the test of their difference has found. Return None if there is none."""
    noise = noise_of(ours, theirs)
    if noise.shared + noise.by_sentence < ROUNDING**2:
        return None
    detectable, lasting = detectable_difference(noise), noise.lasting_luck
    if (sentences := _sentences_needed(noise, lasting)) < MOST_SENTENCES or not lasting:
        return Power(detectable, _rounded_up(sentences))
    seeds = _seeds_needed(lasting, len(ours.seeds), len(theirs.seeds))
    return Power(detectable, _rounded_up(_sentences_needed(noise, lasting=0.0)), True, seeds)


def detectable_difference(noise: Noise) -> float:
    """Seeds that agree more than their luck with the sentences allows are not expected to do so again."""
    return _detectable(_resized(noise, noise.sentences, noise.lasting_luck))


def _detectable(noise: Noise) -> float:
    """A difference must pass the interval's half width, and by enough to do so even when the noise is against it."""
    return noise.error * (t_bound(1 - LEVEL, noise.freedom) + t_bound(2 * POWER - 1, noise.freedom))


def _resized(noise: Noise, sentences: int, lasting: float) -> Noise:
    """Return the noise on a test set of another size. All but its lasting part falls in proportion to that size."""
    shrinking = noise.sentences / sentences
    by_sentence = noise.by_sentence * shrinking
    return Noise(sentences, noise.shared * shrinking, lasting + by_sentence, by_sentence, noise.seed_freedom)


def _sentences_needed(noise: Noise, lasting: float) -> int:
    def is_enough(sentences: int) -> bool:
        return _detectable(_resized(noise, sentences, lasting)) <= SMALL_DIFFERENCE

    return bisect_left(range(MOST_SENTENCES), True, lo=1, key=is_enough)


def _seeds_needed(lasting: float, ours: int, theirs: int) -> int | None:
    """Return the seeds for each system, given the lasting luck with the seeds that they have now."""
    of_one_seed = lasting / (1 / ours + 1 / theirs)

    def is_enough(seeds: int) -> bool:
        noise = Noise(MOST_SENTENCES, 0.0, 2 * of_one_seed / seeds, seed_freedom=2 * (seeds - 1))
        return _detectable(noise) <= SMALL_DIFFERENCE

    seeds = bisect_left(range(MOST_SEEDS), True, lo=min(ours, theirs) + 1, key=is_enough)
    return seeds if seeds < MOST_SEEDS else None


def _rounded_up(number: int) -> int:
    """Keep two digits, since the estimate is rough."""
    unit = 10 ** max(len(str(number)) - 2, 0)
    return math.ceil(number / unit) * unit
