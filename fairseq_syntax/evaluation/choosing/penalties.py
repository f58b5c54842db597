"""The BLEU that each length penalty gives, from one search.

A beam search uses the penalty only to rank the hypotheses that have ended. So it finds the same ones under any penalty.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.evaluation.compare import with_scoring_chosen
from fairseq_syntax.evaluation.inputs.options import CompareOptions
from fairseq_syntax.evaluation.inputs.scored_set import read_scored_set
from fairseq_syntax.evaluation.inputs.texts import Lines, lines_of
from fairseq_syntax.evaluation.scoring.metrics import make_metrics

# Of equals, the first is chosen. Under the last, nearly every sentence gets its longest hypothesis.
PENALTIES = (1.0, 1.2, 0.8, 1.4, 0.6, 1.7, 0.3, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0)


class Found(NamedTuple):
    """A hypothesis that has ended."""

    tokens: str
    length: int  # with the end of the sentence
    log_probability: float


class Scorer:
    """Reads and scores translations as `compare` does."""

    def __init__(self, options: CompareOptions) -> None:
        self.given = read_scored_set(options, list(lines_of(options.source)))
        chosen = with_scoring_chosen(options, self.given)
        (self.bleu,) = make_metrics([], self.given.references, chosen.tokenize, chosen.lowercase, chosen.multi_bleu)

    def by_penalty(self, found: list[list[Found]], penalties: Sequence[float]) -> list[float]:
        """`found` has each sentence's hypotheses."""
        if not len(self.given.source) <= len(found) <= len(self.given.source) + self.given.spare:
            raise InputError(
                f"{self.given.path} has {len(self.given.source)} sentences, and the data-bin has {len(found)}. "
                "Give the source of the split valid."
            )
        ranks = range(max(map(len, found)))
        columns = [[sentence[min(rank, len(sentence) - 1)] for sentence in found] for rank in ranks]
        statistics = np.stack([self._statistics(column) for column in columns])  # [beam, sentences, counts]
        sentences = np.arange(statistics.shape[1])  # without the blank lines at the set's end
        lengths = np.array([[each.length for each in column] for column in columns], float)[:, sentences]
        sums = np.array([[each.log_probability for each in column] for column in columns])[:, sentences]
        winners = ((sums / lengths**penalty).argmax(0) for penalty in penalties)
        return [float(self.bleu.scores(statistics[best, sentences].sum(0))) for best in winners]

    def _statistics(self, column: list[Found]) -> np.ndarray:
        printed = Lines("the decoded split", [f"H-{index}\t0\t{each.tokens}" for index, each in enumerate(column)])
        ((output,),) = self.given.read_outputs({"": [printed]}).values()
        return self.bleu.statistics(output.translations)
