"""What each control costs, with the paired bootstrap of `compare`."""

from collections.abc import Sequence

import numpy as np

from fairseq_syntax.evaluation.metrics import Metric
from fairseq_syntax.evaluation.significance import RESAMPLES, Scored
from fairseq_syntax.evaluation.tables import Table
from fairseq_syntax.reliance.decoding import REAL, Decoded
from fairseq_syntax.reliance.stand_ins import LABELLED_CONTROL

EXACT, LOSS = "Exact match (%)", "Loss per token"
LABELS_NOTE = (
    "The control's labels may be new to this model. With the real labels, only the structure is taken from a tree."
)


class Ratio(Metric):
    """The sum of each sentence's first count, over the sum of its second."""

    def __init__(self, name: str, sign: int) -> None:
        self.name, self.sign = name, sign

    def scores(self, sums: np.ndarray) -> np.ndarray:
        return sums[..., 0] / sums[..., 1]


def score(decoded: Decoded, references: Sequence[Sequence[str]], bleu: Metric | None) -> dict[str, Scored]:
    """By the name of the measure. BLEU and exact matches need references, and the loss needs the data-bin's target."""
    scores = {}
    if bleu:
        scores["BLEU"] = Scored(bleu, bleu.statistics(decoded.translations)[None])
        lines = zip(decoded.translations, *references, strict=True)
        matches = [(100 * (found.split() in map(str.split, right)), 1) for found, *right in lines]
        scores[EXACT] = Scored(Ratio(EXACT, 1), np.array([matches], dtype=np.float64))
    if decoded.losses is not None:
        scores[LOSS] = Scored(Ratio(LOSS, -1), decoded.losses[None])
    return scores


def changed_percent(real: Decoded, other: Decoded) -> float:
    return 100 * float(np.mean([a != b for a, b in zip(real.translations, other.translations, strict=True)]))


def reliance_tables(
    results: dict[str, Decoded], references: Sequence[Sequence[str]], bleu: Metric | None
) -> list[Table]:
    scores = {name: score(decoded, references, bleu) for name, decoded in results.items()}
    real, rows, differences = results[REAL], [], []
    for name, measures in scores.items():
        values = [f"{scored.score.mean:.{_digits(measure)}f}" for measure, scored in measures.items()]
        rows.append([name, *values, "" if name == REAL else f"{changed_percent(real, results[name]):.1f}"])
        for measure, scored in measures.items() if name != REAL else ():
            found = scored.minus(scores[REAL][measure])
            value, low, high = (f"{number:+.{_digits(measure)}f}" for number in (found.value, found.low, found.high))
            differences.append([name, measure, value, f"{low} to {high}", f"{found.p:.3f}", found.verdict])
    notes = [LABELS_NOTE] * (LABELLED_CONTROL in results) + ([f"BLEU: {bleu.signature}"] if bleu else [])
    tables = [
        Table(f"Scores on {len(real.translations)} sentences", ["Syntax", *scores[REAL], "Changed (%)"], rows, notes),
        Table(
            "Differences from the real syntax",
            ["Syntax", "Measure", "Difference", "95% interval", "p", "Verdict"],
            differences,
            [f"From {RESAMPLES} paired resamples of the sentences. They say nothing of other seeds."],
        ),
    ]
    return [table for table in tables if table.rows]


def _digits(measure: str) -> int:
    return 4 if measure == LOSS else 2
