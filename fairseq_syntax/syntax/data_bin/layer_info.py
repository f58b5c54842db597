"""What a model is told of a layer while it is built."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fairseq_syntax.syntax.aligning.cutting import WordCutter


@dataclass(frozen=True)
class LayerInfo:
    name: str
    origin: str  # the data-bin, for messages
    parser: str | None = None  # the parser's fingerprint, or None for the user's own annotation
    labels: Sequence[str] = ()
    dim: int = 0  # the size of a parser state
    has_subwords: bool = False
    tokenizer: str | None = None  # the parser's tokenizer, as the manifest names it
    cutter: WordCutter = field(default_factory=WordCutter, compare=False)  # how a live parser gets its words
