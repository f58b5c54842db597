"""What each control costs, with the paired bootstrap of `compare`."""

import numpy as np

from fairseq_syntax.evaluation.reliance.decoding import REAL, Decoded
from fairseq_syntax.evaluation.reliance.stand_ins import LABELLED_CONTROL
from fairseq_syntax.evaluation.report.table import Table, difference_cells, digits_of, format_score
from fairseq_syntax.evaluation.scoring.metrics import MeanMetric, Metric
from fairseq_syntax.evaluation.scoring.significance import RESAMPLES, Scored

METRICS = ("bleu", "exact")
LOSS = MeanMetric("Loss", "nats for each token of the data-bin's target", sign=-1)
LABELS_NOTE = (
    "The control's labels may be new to this model. With the real labels, only the structure is taken from a tree."
)


def score(decoded: Decoded, metrics: list[Metric]) -> dict[str, Scored]:
    """Score the translations under each metric, and the loss too if the split has a target."""
    scores = {metric.name: Scored.of(metric, [decoded.translations]) for metric in metrics}
    return scores if decoded.losses is None else scores | {LOSS.name: Scored(LOSS, decoded.losses[None])}


def changed_percent(real: Decoded, other: Decoded) -> float:
    return 100 * float(np.mean([a != b for a, b in zip(real.translations, other.translations, strict=True)]))


def reliance_tables(results: dict[str, Decoded], metrics: list[Metric]) -> list[Table]:
    scores = {name: score(decoded, metrics) for name, decoded in results.items()}
    real, rows, differences = results[REAL], [], []
    for name, measures in scores.items():
        values = [format_score(scored.score, digits_of(measure)) for measure, scored in measures.items()]
        rows.append([name, *values, "" if name == REAL else f"{changed_percent(real, results[name]):.1f}"])
        for measure, scored in measures.items() if name != REAL else ():
            found = scored.minus(scores[REAL][measure])
            differences.append([name, measure, *difference_cells(found, measure), found.verdict])
    notes = [LABELS_NOTE] * (LABELLED_CONTROL in results)
    notes += [f"{measure}: {scored.metric.signature}" for measure, scored in scores[REAL].items()]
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
