"""Signs in a system's translations that it has failed to learn."""

import statistics
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fairseq_syntax.evaluation.scoring.significance import SEED, Scored
from fairseq_syntax.syntax.aligning.alignment import fold

FEWEST_SENTENCES = 5  # a smaller test set cannot show a failure
EXCHANGES = 19  # a system that ignores its source beats all of these one time in twenty
GRAM = 3


class FailureCheck:
    """It asks whether translations fit their own references better than those of other sentences."""

    def __init__(self, source: list[str], reference: list[str], trusts_bleu: bool = True) -> None:
        self.reference, self.trusts_bleu = reference, trusts_bleu
        self.grams = [_grams(line) for line in reference]
        # Sentences change places with others of about their length, so that copying the length earns nothing.
        shuffled = np.random.default_rng(SEED).permutation(len(source))
        by_length = np.array(sorted(shuffled, key=lambda index: len(source[index])))
        shifts = range(1, min(EXCHANGES + 1, len(source)))
        self.exchanges = [np.roll(by_length, shift)[np.argsort(by_length)].tolist() for shift in shifts]

    def failures(self, runs: Sequence[list[str]], bleu: Scored, baseline: Scored) -> list[str]:
        """Return a sentence for each seed that has failed, or a single one if all have."""
        if len(self.reference) < FEWEST_SENTENCES:
            return []
        scores = bleu.score.seeds
        peers = {"the baseline's": statistics.median(baseline.score.seeds), "its best seed's": max(scores)}
        signs = [
            self._one_output(run) or self._ignores_source(run, bleu, score) or self._collapse(score, peers)
            for run, score in zip(runs, scores, strict=True)
        ]
        if all(signs):
            return [f"It seems to have failed to learn{', with every seed' * (len(runs) > 1)}: {signs[0]}."]
        return [
            f"Its seed {number} of {len(runs)} seems to have failed to learn, and distorts its mean: {sign}."
            for number, sign in enumerate(signs, 1)
            if sign
        ]

    def _one_output(self, run: list[str]) -> str | None:
        line, count = Counter(run).most_common(1)[0]
        if count > len(run) / 2 and count > 2 * max(Counter(self.reference).values()):
            return f"{count} of its {len(run)} translations are {'the same' if line else 'empty'}"
        return None

    def _ignores_source(self, run: list[str], bleu: Scored, score: float) -> str | None:
        grams = [_grams(line) for line in run]
        own = self._overlap(grams)
        if any(self._overlap([grams[index] for index in exchange]) >= own for exchange in self.exchanges):
            return "its translations fit the references of other sentences as well as their own"
        blind = float(bleu.metric.scores(bleu.metric.statistics([run[index] for index in self.exchanges[0]]).sum(0)))
        if self.trusts_bleu and blind > score / 2 > 0:
            return f"it scores {score:.2f} BLEU, and still {blind:.2f} against the references of other sentences"
        return None

    def _collapse(self, score: float, peers: dict[str, float]) -> str | None:
        for whose, theirs in peers.items():
            if self.trusts_bleu and score < theirs / 2:
                return f"its BLEU of {score:.2f} is less than half of {whose} {theirs:.2f}"
        return None

    def _overlap(self, grams: list[set[str]]) -> int:
        return sum(len(ours & theirs) for ours, theirs in zip(grams, self.grams, strict=True))


def _grams(line: str) -> set[str]:
    """Cut a line into runs of characters. Unlike BLEU, their overlap needs no tokenizer and is seldom zero."""
    text = f" {fold(line)} "
    return {text[start : start + GRAM] for start in range(len(text) - GRAM + 1)}
