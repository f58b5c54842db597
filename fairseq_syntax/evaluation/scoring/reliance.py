"""What trained models lose when they decode with control syntax in place of the real one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_syntax.evaluation.scoring.significance import Difference, Scored

Runs = Sequence[Sequence[str]]  # the translations of each seed


@dataclass
class Reliance:
    system: str
    real: dict[str, float]  # by metric, the score with the real syntax
    control: dict[str, float]
    changes: dict[str, Difference]  # by metric, the score with control syntax minus that with the real one
    changed: float  # the share of the translations that are not the same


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
