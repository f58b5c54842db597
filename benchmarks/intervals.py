"""How often `compare` gives a star to two systems that are equally good, and to two that are not.

The systems are simulated as BLEU's counts for each sentence. Whether a word is right depends on the sentence, on the
system, and on the seed. All that follows those counts is the code of `compare`.
"""

import argparse
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import sacrebleu

from benchmarks.tables import table
from fairseq_syntax.evaluation.scoring.metrics import Metric
from fairseq_syntax.evaluation.scoring.noise import Resampled, noise_of
from fairseq_syntax.evaluation.scoring.power import detectable_difference
from fairseq_syntax.evaluation.scoring.significance import Scored, difference

ORDERS, MOST_SEEDS = 4, 5
PAIRS_ON_A_TEST_SET = 10  # they share the drawing of the resamples, which is the slow part
SENTENCES = (50, 500)
SYSTEM_SHARES = (0.0, 0.3, 0.8)
LUCK = {"None": 0.0, "Moderate": 1.5, "Large": 5.0}
# The luck and the seeds of the two systems. The first is never the steadier one.
LUCKS = [(name, name) for name in LUCK] + [("Moderate", "None"), ("Large", "None"), ("Large", "Moderate")]
DESIGNS = ((3, 3), (5, 5), (2, 2), (2, 3), (2, 5), (5, 2), (3, 5), (3, 1), (1, 3), (2, 1), (1, 1))
LOGIT_SPREAD = 0.8  # of the logit that a word is right, between systems and seeds on one sentence
Pair = tuple[Resampled, Resampled]


class FastBleu(Metric):
    """sacreBLEU's score of many sums at once. It smooths in the same way if only the longest n-grams lack a match."""

    def __init__(self) -> None:
        super().__init__("BLEU", sacrebleu.BLEU())

    def scores(self, sums: np.ndarray) -> np.ndarray:
        brevity = np.minimum(1 - sums[..., 1] / sums[..., 0], 0)
        precisions = np.maximum(sums[..., 2 : 2 + ORDERS], 0.5) / sums[..., 2 + ORDERS :]
        return 100 * np.exp(brevity + np.log(precisions).mean(-1))


@dataclass(frozen=True)
class World:
    sentences: int
    system_share: float  # of the variance on a sentence, the part that all seeds of a system share
    luck: float  # a seed's lasting luck, as a multiple of the spread that the sentences alone would give its score
    other_luck: float  # the same for the second system

    def statistics(self, generator: np.random.Generator) -> np.ndarray:
        """Draw one test set, and BLEU's counts on it: [pairs, 2 systems, seeds, sentences, counts]."""
        systems = (PAIRS_ON_A_TEST_SET, 2)

        def on_sentences() -> np.ndarray:
            shared = generator.normal(0, self.system_share**0.5, (*systems, 1, self.sentences))
            return shared + generator.normal(0, (1 - self.system_share) ** 0.5, (*systems, MOST_SEEDS, self.sentences))

        reference = 5 + generator.poisson(generator.gamma(3, 5, self.sentences))
        length = np.maximum(np.rint(reference * np.exp(0.1 * on_sentences())), ORDERS)
        lasting = generator.normal(0, [[[self.luck]], [[self.other_luck]]], (*systems, MOST_SEEDS, 1))
        logit = generator.normal(0.5, 1, self.sentences)  # some sentences are hard for every system
        logit = logit + LOGIT_SPREAD * (on_sentences() + lasting / self.sentences**0.5)
        right = 1 / (1 + np.exp(-logit))
        totals = length[..., None] - np.arange(ORDERS)
        matches = np.floor(totals * right[..., None] ** np.arange(1, ORDERS + 1) + 0.5)
        return np.concatenate([np.stack(np.broadcast_arrays(length, reference), -1), matches, totals], -1)

    def pairs(self, count: int) -> Iterator[Pair]:
        """Draw pairs of systems, which have `MOST_SEEDS` seeds each."""
        settings = (self.system_share, self.luck, abs(self.luck - self.other_luck))
        generator = np.random.default_rng([self.sentences, *(int(100 * setting) for setting in settings)])
        for _ in range(count // PAIRS_ON_A_TEST_SET):
            counts = self.statistics(generator)
            every = Scored(FastBleu(), counts.reshape(-1, *counts.shape[-2:])).resampled
            for start in range(0, len(every.seeds), 2 * MOST_SEEDS):
                yield some(every, MOST_SEEDS, start), some(every, MOST_SEEDS, start + MOST_SEEDS)


def some(system: Resampled, seeds: int, start: int = 0) -> Resampled:
    kept = slice(start, start + seeds)
    return Resampled(system.seeds[kept], system.resamples[kept], system.sentences)


def false_stars(pairs: Sequence[Pair]) -> float:
    """Return the percentage of these pairs of equal systems that get a star."""
    return 100 * float(np.mean([difference(*pair).is_significant for pair in pairs]))


def false_reliance(pairs: Sequence[Pair]) -> float:
    """The same if each pair is taken for one system's models, which have decoded in two ways."""
    return 100 * float(np.mean([difference(ours - theirs).is_significant for ours, theirs in pairs]))


def found_gains(pairs: Sequence[Pair]) -> float:
    """Return the percentage that are called better, if the first system truly gains what is said to be detectable."""
    gain = np.mean([detectable_difference(noise_of(*pair)) for pair in pairs])
    return 100 * float(np.mean([difference(*pair).low + gain > 0 for pair in pairs]))  # a gain only moves the interval


def with_seeds(pairs: Sequence[Pair], ours: int, theirs: int) -> list[Pair]:
    return [(some(first, ours), some(second, theirs)) for first, second in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=2000, help="for each row (default: 2000)")
    parser.add_argument("--sentences", type=int, nargs="+", default=SENTENCES, help="the sizes of the test sets")
    args = parser.parse_args()
    stars, gains = [], []
    for (luck, other_luck), sentences, share in itertools.product(LUCKS, args.sentences, SYSTEM_SHARES):
        pairs = list(World(sentences, share, LUCK[luck], LUCK[other_luck]).pairs(args.repetitions))
        designs = {f"{ours} against {theirs}": with_seeds(pairs, ours, theirs) for ours, theirs in DESIGNS}
        world = {"Luck": luck, "Other's luck": other_luck, "Sentences": sentences, "System's share": share}
        row = {design: false_stars(kept) for design, kept in designs.items()}
        stars.append(world | row | {"Reliance of 3": false_reliance(designs["3 against 3"])})
        gains.append(world | {design: found_gains(designs[design]) for design in ("3 against 3", "5 against 5")})
    print(table("Stars between equal systems (%)", stars))
    print(table("True gains of the detectable size that are found (%)", gains))


if __name__ == "__main__":
    main()
