"""The paired bootstrap over sentences, widened by the noise between seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_syntax.evaluation.metrics import Metric

RESAMPLES, LEVEL, SEED = 1000, 0.05, 12345
AT_ONCE = 100  # resamples, to bound the memory


@dataclass
class Score:
    mean: float
    spread: float | None  # the standard deviation over seeds, if there are several
    seeds: list[float]


@dataclass
class Difference:
    value: float
    low: float
    high: float
    p: float
    verdict: str  # better, worse or not significant


class Scored:
    """One system under one metric. All systems of one test set get the same resamples of its sentences."""

    def __init__(self, metric: Metric, statistics: np.ndarray) -> None:
        """Score and resample `statistics`, whose shape is [seeds, sentences, counts]."""
        self.metric, self.statistics = metric, statistics
        self.score = over_seeds(metric.scores(statistics.sum(1)))
        generator, sentences = np.random.default_rng(SEED), statistics.shape[1]
        even = np.full(sentences, 1 / sentences)
        sums = [generator.multinomial(sentences, even, AT_ONCE) @ statistics for _ in range(RESAMPLES // AT_ONCE)]
        self.resampled_seeds = metric.scores(np.concatenate(sums, 1))  # [seeds, resamples]
        self.resampled = self.resampled_seeds.mean(0)

    @classmethod
    def of(cls, metric: Metric, runs: Sequence[Sequence[str]]) -> "Scored":
        """Score each seed's translations."""
        return cls(metric, np.stack([metric.statistics(translations) for translations in runs]))

    def minus(self, other: "Scored", same_models: bool = False) -> Difference:
        """Test the difference. With `same_models`, only the spread of each seed's own difference counts as luck."""
        value = self.score.mean - other.score.mean
        scores = [self.score, other.score]
        if same_models:
            scores = [over_seeds(np.subtract(self.score.seeds, other.score.seeds))]
        return tested(value, self.resampled - other.resampled + luck_of_training(scores), self.metric)

    def mean_on(self, sentences: np.ndarray) -> float:
        """Score these sentences alone, and return the mean over the seeds."""
        return float(self.metric.scores(self.statistics[:, sentences].sum(1)).mean())


def tested(value: float, resampled: np.ndarray, metric: Metric) -> Difference:
    """Give a difference the interval and the verdict of its values in the resamples."""
    differences = np.sort(resampled)
    tail = int(RESAMPLES * LEVEL / 2)
    against = min(np.count_nonzero(differences <= 0), np.count_nonzero(differences >= 0))
    p = min(2 * (int(against) + 1) / (RESAMPLES + 1), 1.0)  # under LEVEL just when the interval lacks zero
    verdict = "not significant" if p >= LEVEL else "better" if value * metric.sign > 0 else "worse"
    return Difference(value, float(differences[tail - 1]), float(differences[-tail]), p, verdict)


def over_seeds(seeds: np.ndarray) -> Score:
    return Score(float(seeds.mean()), float(seeds.std(ddof=1)) if len(seeds) > 1 else None, seeds.tolist())


def luck_of_training(scores: list[Score]) -> np.ndarray:
    """Draw errors of a difference of means, as in Welch's t-test. Resampling so few seeds would understate them."""
    variances = [(score.spread**2 / len(score.seeds), len(score.seeds) - 1) for score in scores if score.spread]
    if not variances:
        return np.zeros(RESAMPLES)
    total = sum(variance for variance, _ in variances)
    freedom = 1 / sum((variance / total) ** 2 / degrees for variance, degrees in variances)
    return total**0.5 * np.random.default_rng(SEED + 1).standard_t(freedom, RESAMPLES)
