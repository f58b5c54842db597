"""How much a difference between two systems would vary with other test sentences and other seeds.

A seed's score on a sentence has a part that belongs to the system on that sentence, a part that belongs to the seed
on every sentence, and a part that belongs to that seed on that sentence. Resampling the sentences shows the first and
the third. The spread between seeds shows the second and the third. So the third must be taken out of one of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEAST_LUCK = 0.2  # of `by_sentence`, since a few seeds can agree by chance, and on exact match even to the last digit


@dataclass
class Resampled:
    """Each seed's score on the test set, and on every resample of it."""

    seeds: np.ndarray  # [seeds]
    resamples: np.ndarray  # [seeds, resamples]
    sentences: int

    def __sub__(self, other: "Resampled") -> "Resampled":
        """Subtract seed by seed, which is right only for two scores of the same models."""
        return Resampled(self.seeds - other.seeds, self.resamples - other.resamples, self.sentences)


@dataclass
class Noise:
    """The variances of a difference between the means of two systems."""

    sentences: int
    shared: float  # from the choice of sentences, as far as all seeds of a system share it
    luck: float = 0.0  # from the choice of seeds
    by_sentence: float = 0.0  # the part of that luck to be expected because each seed does well on other sentences
    seed_freedom: float = 1.0  # the degrees of freedom with which `luck` is known

    @property
    def error(self) -> float:
        """The standard error of the difference."""
        return (self.shared + self._counted_luck) ** 0.5

    @property
    def freedom(self) -> float:
        """The degrees of freedom of that error, after Satterthwaite."""
        share = self._counted_luck / self.error**2
        # Satterthwaite's formula squares each part's share of the variance. A few seeds that agree by chance would then
        # borrow too much of the sentences' freedom, so their share gets a lower exponent, which makes it count more.
        of_seeds = share ** min(self.seed_freedom / 2, 2) / self.seed_freedom
        return max(1 / (of_seeds + (1 - share) ** 2 / max(self.sentences - 1, 1)), 1.0)

    @property
    def lasting_luck(self) -> float:
        """The luck in training that no test set would remove."""
        return max(self.luck - self.by_sentence, 0.0)

    @property
    def _counted_luck(self) -> float:
        return max(self.luck, LEAST_LUCK * self.by_sentence)


def noise_of(ours: Resampled, theirs: Resampled | None = None) -> Noise:
    """Measure the noise of our mean, less their mean if they are given. A single seed borrows the other's spread."""
    sides = [ours, theirs] if theirs else [ours]
    means = ours.resamples.mean(0) - (theirs.resamples.mean(0) if theirs else 0)
    unbiased = ours.sentences / max(ours.sentences - 1, 1)  # a bootstrap's variance is too small by this factor
    of_sentences = unbiased * float(means.var())
    if not (several := [side for side in sides if len(side.seeds) > 1]):
        return Noise(ours.sentences, of_sentences)
    by_sentence = 0.0
    for side in sides:
        measured = side if len(side.seeds) > 1 else several[0]
        moves = measured.resamples - measured.resamples.mean(1, keepdims=True)
        by_sentence += unbiased * float(moves.var(0, ddof=1).mean()) / len(side.seeds)
    luck, freedom = luck_of_training([side.seeds for side in sides])
    return Noise(ours.sentences, max(of_sentences - by_sentence, 0.0), luck, by_sentence, freedom)


def luck_of_training(sides: Sequence[np.ndarray]) -> tuple[float, float]:
    """Return the variance that the seeds' scores give to a difference of their means, and its degrees of freedom."""
    several = [seeds for seeds in sides if len(seeds) > 1]
    if len(several) == 1:
        return float(several[0].var(ddof=1)) * sum(1 / len(seeds) for seeds in sides), len(several[0]) - 1
    variances = [float(seeds.var(ddof=1)) / len(seeds) for seeds in several]
    if not (luck := sum(variances)):
        return 0.0, max(sum(len(seeds) - 1 for seeds in several), 1)
    counts = [len(seeds) for seeds in several]
    doubt = sum(
        (variance / luck) ** _welch_exponent(count, others) / (count - 1)
        for variance, count, others in zip(variances, counts, reversed(counts), strict=True)
    )
    return luck, max(1 / doubt, 1.0)


def _welch_exponent(seeds: int, other_seeds: int) -> float:
    """Welch's formula squares each side's share of the variance. The two exceptions were tuned by simulation."""
    if seeds == 2 < other_seeds:
        return 0.5  # two seeds often agree by chance, and must not then inherit the other side's freedom
    if seeds == other_seeds > 2:
        return 2.4  # with equal counts the square is too cautious, and can give under 3% false stars
    return 2.0


def noise_of_mean(noises: Sequence[Noise], sides: Sequence[np.ndarray]) -> Noise:
    """Combine the noise on several test sets into that of their mean. `sides` has each seed's mean over the sets."""
    luck, freedom = luck_of_training(sides)  # a lucky seed is lucky on every set, so this part does not average out
    shared = sum(noise.shared for noise in noises) / len(noises) ** 2
    by_sentence = sum(noise.by_sentence for noise in noises) / len(noises) ** 2
    return Noise(min(noise.sentences for noise in noises), shared, luck, by_sentence, freedom)
