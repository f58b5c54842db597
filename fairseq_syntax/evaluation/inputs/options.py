"""What a comparison is asked to do. This module imports little, so that `compare --help` answers at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairseq_syntax.evaluation.inputs.texts import Text

METRICS = {"bleu": "BLEU", "chrf": "chrF", "ter": "TER", "ribes": "RIBES", "exact": "Exact"}
DEFAULT_METRICS = ("bleu", "chrf")
EXAMPLES = 10
Systems = Mapping[str, Sequence[Text]]  # each system's name, with one text for each of its seeds


@dataclass
class CompareOptions:
    """The flags of `fairseq-syntax compare`, which docs/compare.md explains. The first system is the baseline."""

    source: Text
    references: Sequence[Text]
    systems: Systems
    against: Sequence[tuple[str, str]] = ()
    parser_scores: dict[str, float] = field(default_factory=dict)
    metrics: Sequence[str] = DEFAULT_METRICS
    tokenize: str | None = None
    lowercase: bool = False
    multi_bleu: bool = False
    subwords: str | None = None
    target_lang: str | None = None
    text: Path | None = None
    length_edges: Sequence[int] = ()
    examples: int = EXAMPLES
    details: Path | Mapping[str, Any] | None = None
    training_source: Text | None = None
    reliance: Systems = field(default_factory=dict)
    sentence_scores: Mapping[str, Systems] = field(default_factory=dict)  # by the name of the metric
    smaller_is_better: Sequence[str] = ()
    annotation: Path | None = None
    data_bin: Path | None = None
    split: str = "test"
    syntax_layers: Sequence[str] = ()

    def input_files(self) -> list[Path]:
        """List the files that the comparison reads, which no report may replace."""
        by_system = (self.systems, self.reliance, *self.sentence_scores.values())
        inputs = [self.source, *self.references, self.details, self.training_source, self.annotation, self.text]
        inputs += [text for systems in by_system for texts in systems.values() for text in texts]
        if self.data_bin:
            for pattern in ("dict.*.txt", "*.bin", "*.idx", "syntax/**/*"):
                inputs += self.data_bin.glob(pattern)
        return [path for path in inputs if isinstance(path, Path)]
