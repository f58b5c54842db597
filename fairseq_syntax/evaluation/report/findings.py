"""What a comparison finds. `compare --json` writes it as it is."""

import json
from dataclasses import asdict, dataclass, field
from itertools import chain

from fairseq_syntax.evaluation.breakdowns.groups import Breakdown
from fairseq_syntax.evaluation.inputs.details import Counts, Details
from fairseq_syntax.evaluation.scoring.noise import Noise
from fairseq_syntax.evaluation.scoring.power import Power
from fairseq_syntax.evaluation.scoring.reliance import Reliance
from fairseq_syntax.evaluation.scoring.significance import NO_VERDICT, Difference, Score

FORMAT_VERSION = 1  # keys have only been added since, so a reader must allow for their absence


@dataclass
class SystemResult:
    name: str
    files: list[str]  # one for each seed
    scores: dict[str, Score]  # by metric
    bleu_by_length: dict[str, float]
    parser_score: float | None = None
    length_ratio: float | None = None  # the length of its translations over that of the references
    details: Details = field(default_factory=Details)
    failures: list[str] = field(default_factory=list)  # the signs that it has failed to learn


@dataclass
class Comparison:
    system: str
    against: str
    differences: dict[str, Difference]  # by metric
    power: Power | None = None  # None if there is no noise to measure, as between two copies
    noise: Noise | None = None  # of the difference in BLEU, from which a summary tests the mean of several sets


@dataclass
class Example:
    line: int
    source: str
    references: list[str]
    translations: dict[str, str]  # of each system's first seed
    bleu: dict[str, float]  # of this sentence alone
    tree: str | None = None  # the source's, in brackets


@dataclass
class Report:
    source: str
    sentences: int
    signatures: dict[str, str]
    lengths: dict[str, int]  # the number of sentences in each range of source lengths
    systems: list[SystemResult]
    comparisons: list[Comparison]
    examples: list[Example] = field(default_factory=list)
    length_unit: str = "words"
    warnings: list[str] = field(default_factory=list)  # those about a single system are kept with it
    sources_in_training: int | None = None
    reliance: list[Reliance] = field(default_factory=list)
    breakdowns: list[Breakdown] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # why a breakdown is missing
    scoring_notes: list[str] = field(default_factory=list)  # what the signatures do not explain
    corpus_counts: dict[str, Counts] = field(default_factory=dict)  # by split

    def withhold_verdicts(self) -> None:
        """Take the verdict from every difference of a system that has failed to learn. It would judge an accident."""
        failed = {system.name for system in self.systems if system.failures}
        pairs = [pair for breakdown in self.breakdowns for pair in breakdown.differences]
        affected = [
            *(c.differences.values() for c in self.comparisons if failed & {c.system, c.against}),
            *(reliance.changes.values() for reliance in self.reliance if reliance.system in failed),
            *(pair.groups.values() for pair in pairs if failed & {pair.system, pair.against}),
        ]
        for difference in filter(None, chain(*affected)):
            difference.verdict = NO_VERDICT

    def as_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, ensure_ascii=False, indent=1) + "\n"
