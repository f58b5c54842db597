"""Whether a difference is more than the noise of the test sentences and of the seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_syntax.evaluation.scoring.metrics import Metric
from fairseq_syntax.evaluation.scoring.noise import Noise, Resampled, noise_of
from fairseq_syntax.evaluation.scoring.student import t_bound, t_tails

RESAMPLES, LEVEL, SEED = 1000, 0.05, 12345
AT_ONCE = 100  # resamples, to bound the memory
ROUNDING = 1e-10  # anything smaller is an error of floating point
NO_VERDICT = "no verdict"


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
    verdict: str  # better, worse, not significant, or NO_VERDICT if one of the systems has failed to learn
    ignores_training_luck: bool = False  # because there is no second seed to show it

    @property
    def is_significant(self) -> bool:
        return self.verdict in ("better", "worse")


class Scored:
    """One system under one metric. All systems of one test set get the same resamples of its sentences."""

    def __init__(self, metric: Metric, statistics: np.ndarray) -> None:
        """Score and resample `statistics`, whose shape is [seeds, sentences, counts]."""
        self.metric, self.statistics = metric, statistics
        generator, sentences = np.random.default_rng(SEED), statistics.shape[1]
        even = np.full(sentences, 1 / sentences)
        draws = (generator.multinomial(sentences, even, AT_ONCE) for _ in range(RESAMPLES // AT_ONCE))
        by_sentence = statistics.swapaxes(0, 1).copy()  # so that one product of matrices serves all seeds
        sums = np.concatenate([np.tensordot(drawn, by_sentence, 1) for drawn in draws])  # [resamples, seeds, counts]
        seeds = metric.scores(statistics.sum(1))
        self.resampled = Resampled(seeds, metric.scores(sums).T, sentences)
        self.score = Score(float(seeds.mean()), float(seeds.std(ddof=1)) if len(seeds) > 1 else None, seeds.tolist())

    @classmethod
    def of(cls, metric: Metric, runs: Sequence[Sequence[str]]) -> "Scored":
        """Score each seed's translations."""
        return cls(metric, np.stack([metric.statistics(translations) for translations in runs]))

    def minus(self, other: "Scored", same_models: bool = False) -> Difference:
        """Test the difference. With `same_models`, only the spread of each seed's own difference counts as luck."""
        if same_models:
            return difference(self.resampled - other.resampled, sign=self.metric.sign)
        return difference(self.resampled, other.resampled, self.metric.sign)

    def mean_on(self, sentences: np.ndarray) -> float:
        """Score these sentences alone, and return the mean over the seeds."""
        return float(self.metric.scores(self.statistics[:, sentences].sum(1)).mean())


def difference(ours: Resampled, theirs: Resampled | None = None, sign: int = 1) -> Difference:
    """Test our mean against theirs, or else against zero. `sign` is the direction in which a score improves."""
    value = float(ours.seeds.mean() - (theirs.seeds.mean() if theirs else 0))
    if len(ours.seeds) > 1 or (theirs and len(theirs.seeds) > 1):
        return t_test(value, noise_of(ours, theirs), sign)
    return _paired_bootstrap(value, (ours - theirs if theirs else ours).resamples[0], sign)


def t_test(value: float, noise: Noise, sign: int = 1) -> Difference:
    if noise.error < ROUNDING:
        reach, p = 0.0, float(abs(value) < ROUNDING)
    else:
        reach, p = noise.error * t_bound(1 - LEVEL, noise.freedom), t_tails(value / noise.error, noise.freedom)
    return Difference(value, value - reach, value + reach, p, _verdict(value * sign, p))


def _paired_bootstrap(value: float, resampled: np.ndarray, sign: int) -> Difference:
    """With one seed a side, the interval is the middle of the differences in the resamples."""
    differences = np.sort(resampled)
    tail = int(RESAMPLES * LEVEL / 2)
    against = min(np.count_nonzero(differences <= 0), np.count_nonzero(differences >= 0))
    p = min(2 * (int(against) + 1) / (RESAMPLES + 1), 1.0)  # under LEVEL just when the interval lacks zero
    low, high = float(differences[tail - 1]), float(differences[-tail])
    return Difference(value, low, high, p, _verdict(value * sign, p), ignores_training_luck=True)


def _verdict(gain: float, p: float) -> str:
    return "not significant" if p >= LEVEL else "better" if gain > 0 else "worse"
