"""Differences in BLEU within groups of sentences, such as the short and the long ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_syntax.evaluation.breakdowns.lengths import length_groups
from fairseq_syntax.evaluation.scoring.significance import Difference, Scored

SMALLEST_GROUP = 20  # the bootstrap of fewer sentences gives intervals that are far too narrow


@dataclass
class Measure:
    """A whole number that describes each source sentence."""

    name: str
    description: str  # a sentence that tells the reader what was measured
    values: Sequence[int | None]  # None where a sentence has no such number
    edges: Sequence[int] = ()


@dataclass
class GroupDifferences:
    system: str
    against: str
    groups: dict[str, Difference | None]  # None where a group is too small to be tested


@dataclass
class Breakdown:
    measure: str
    description: str
    sentences: dict[str, int]  # the size of each group, by its range of values
    bleu: dict[str, dict[str, float]]  # by system and by group
    differences: list[GroupDifferences]

    def gain(self, pair: GroupDifferences, group: str) -> float:
        """Return a difference in BLEU, also for a group that was too small to be tested."""
        return self.bleu[pair.system][group] - self.bleu[pair.against][group]


def break_down(measure: Measure, bleu: Mapping[str, Scored], pairs: Sequence[tuple[str, str]]) -> Breakdown:
    """Test each pair of systems in each group, as if that group were the whole test set."""
    known = np.flatnonzero([value is not None for value in measure.values])
    values = np.array([value for value in measure.values if value is not None])
    groups = {label: known[members] for label, members in length_groups(values, measure.edges).items()}
    differences = [GroupDifferences(*pair, dict.fromkeys(groups)) for pair in pairs]
    for label, members in groups.items():
        if pairs and len(members) >= SMALLEST_GROUP:
            within = {name: Scored(whole.metric, whole.statistics[:, members]) for name, whole in bleu.items()}
            for pair in differences:
                pair.groups[label] = within[pair.system].minus(within[pair.against])
    return Breakdown(
        measure.name,
        measure.description,
        {label: len(members) for label, members in groups.items()},
        {name: {label: whole.mean_on(members) for label, members in groups.items()} for name, whole in bleu.items()},
        differences,
    )
