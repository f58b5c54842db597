"""Learning curves, and whether a training ended too early."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Points = list[tuple[int, float]]  # each an update and its loss, in bits for each token

LEAST_FALL = 0.1  # bits, which is 7% of the perplexity
LEAST_SHARE = 0.5  # of the fall in the training loss
LAST_PART = 0.9  # of the updates, after which the lowest loss must lie


@dataclass
class Curve:
    seed: int
    training: Points = field(default_factory=list)
    dev: Points = field(default_factory=list)

    @property
    def updates(self) -> int:
        return max((update for update, _ in (*self.training, *self.dev)), default=0)

    def late_fall(self) -> float | None:
        """How far the loss fell over the second half of the training, or None unless it was still improving.

        A rate that decays to zero lowers the loss until the last update of almost any training. But a model that has
        learned what its corpus can teach then gains mostly on the training text, and little on the dev set.
        """
        # A training of one epoch has a single dev loss. It has seen no pair twice, so its own loss serves as well.
        held_out = self.dev if len(self.dev) > 1 else self.training
        if len(held_out) < 2 or min(held_out, key=lambda point: point[1])[0] < LAST_PART * held_out[-1][0]:
            return None
        middle, before = _nearest(held_out[:-1], self.updates / 2)
        fall = before - held_out[-1][1]
        in_training = _nearest(self.training, middle)[1] - self.training[-1][1] if self.training else 0
        return fall if fall >= max(LEAST_FALL, LEAST_SHARE * in_training) else None


def _nearest(points: Points, update: float) -> tuple[int, float]:
    return min(points, key=lambda point: abs(point[0] - update))


def improving_warnings(curves: Mapping[str, Sequence[Curve]]) -> list[str]:
    """One warning names all the systems of which at least half of the seeds were still improving."""
    named = []
    for name, seeds in curves.items():
        falls = [fall for curve in seeds if (fall := curve.late_fall())]
        if falls and len(falls) >= len(seeds) / 2:
            named.append(f"{name} by {statistics.fmean(falls):.2f}")
    warning = (
        f"Still improving when training ended. Over its second half, the loss fell for {', '.join(named)}. "
        "More updates would probably raise the scores, and may change the differences."
    )
    return [warning] * bool(named)
