"""What trained models lose when they decode with control syntax in place of the real one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_syntax.evaluation.metrics import make_metrics
from fairseq_syntax.evaluation.significance import Difference, Scored

Runs = Sequence[Sequence[str]]  # the translations of each seed


@dataclass
class Reliance:
    system: str
    real: dict[str, float]  # by metric, the score with the real syntax
    control: dict[str, float]
    changes: dict[str, Difference]  # by metric, the score with control syntax minus that with the real one
    changed: float  # the share of the translations that are not the same


def measure_reliance(
    name: str,
    references: Runs,
    real: Sequence[str],
    control: Sequence[str],
    metrics: Sequence[str] = ("bleu",),
    tokenize: str | None = None,
) -> Reliance:
    """Compare one model's translations with real and with control syntax. `tables.reliance_table` shows the result.

    All texts are without subwords, and `references` holds one list of lines for each reference.
    """
    chosen = make_metrics(metrics, references, tokenize, lowercase=False, multi_bleu=False)
    return reliance_of(name, {metric.name: Scored.of(metric, [real]) for metric in chosen}, [real], [control])


def reliance_of(name: str, scored: Mapping[str, Scored], real: Runs, control: Runs) -> Reliance:
    """`scored` has the scores of `real`, by metric. The two sets of runs are those of the same models, in order."""
    controlled = {metric: Scored.of(result.metric, control) for metric, result in scored.items()}
    pairs = (pair for runs in zip(real, control, strict=True) for pair in zip(*runs, strict=True))
    return Reliance(
        name,
        {metric: result.score.mean for metric, result in scored.items()},
        {metric: result.score.mean for metric, result in controlled.items()},
        {metric: result.minus(scored[metric], same_models=True) for metric, result in controlled.items()},
        float(np.mean([ours.split() != theirs.split() for ours, theirs in pairs])),
    )
