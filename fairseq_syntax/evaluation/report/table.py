"""A table of text, which every format can print, and how figures are written in one."""

from dataclasses import dataclass, field

from fairseq_syntax.evaluation.inputs.options import METRICS
from fairseq_syntax.evaluation.scoring.significance import NO_VERDICT, Difference, Score

IGNORES_LUCK = "(ignores training luck)"


@dataclass
class Table:
    """A table without a header is a section that has only notes."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    holds_sentences: bool = False  # whether its last column is long enough to need wrapping

    @property
    def is_empty(self) -> bool:
        return not (self.rows if self.header else self.notes)


def format_score(score: Score, digits: int = 2) -> str:
    return f"{score.mean:.{digits}f}" + ("" if score.spread is None else f" ± {score.spread:.{digits}f}")


def format_interval(difference: Difference, digits: int = 2) -> str:
    return f"{difference.low:+z.{digits}f} to {difference.high:+z.{digits}f}"


def format_difference(difference: Difference, digits: int = 2) -> str:
    """Write a difference with its interval, and with a star if it is significant."""
    mark = qualified("*", difference) if difference.is_significant else NO_VERDICT * (difference.verdict == NO_VERDICT)
    return f"{difference.value:+z.{digits}f} ({format_interval(difference, digits)}) {mark}".rstrip()


def qualified(verdict: str, difference: Difference) -> str:
    """A star or a verdict from single seeds says so itself, since a table's notes are lost when a row is quoted."""
    return f"{verdict} {IGNORES_LUCK}" if difference.is_significant and difference.ignores_training_luck else verdict


def digits_of(metric: str) -> int:
    """Our own metrics run to 100, but a loss and the metrics of other tools often run only to 1."""
    return 2 if metric in METRICS.values() else 4


def difference_cells(difference: Difference, metric: str) -> list[str]:
    """Write a difference, its interval and its p-value as three cells."""
    digits = digits_of(metric)
    p = "<0.001" if difference.p < 0.001 else f"{difference.p:.3f}"
    return [f"{difference.value:+z.{digits}f}", format_interval(difference, digits), p]


def format_share(share: float) -> str:
    """A share that is not zero never looks like zero."""
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
