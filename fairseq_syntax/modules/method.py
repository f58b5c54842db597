"""What a syntax method is: a feed that batches its layer in the data loader, and a module that reads that batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from torch import Tensor, nn

from fairseq_syntax.modules.records import Record

LayerBatch = dict[str, Any]  # a plain dict of tensors, since fairseq moves nothing else to the device


def option(default: Any, help: str) -> Any:
    """A config field that is also a command-line flag. A bool must default to False, or its flag would clear it."""
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class LayerInfo:
    name: str
    origin: str  # the data-bin, for messages
    parser: str | None = None  # its fingerprint, or None for the user's own annotation
    labels: Sequence[str] = ()
    dim: int = 0  # of parser states
    has_subwords: bool = False


class SyntaxSource(Protocol):
    """What a method can ask of the data-bin while it is built."""

    def layer(self, name: str, kinds: Sequence[str]) -> LayerInfo:
        """The layer `name`, which must be of one of these kinds."""

    def live_parser(self, name: str) -> tuple[LayerInfo, Any]:
        """The layer of plain words, and the dependency parser that stands for the states layer `name`."""


class Feed(ABC):
    """Turns records into a batch. It runs in the data loader, so all index arithmetic belongs here."""

    needs_scores = False

    def __init__(self, layer: LayerInfo) -> None:
        self.layer = layer
        self.key = f"{type(self).__name__}/{layer.name}/{layer.parser}"  # members of an ensemble share equal feeds

    def encoder_lengths(self, rows: Callable[[str], np.ndarray], tokens: np.ndarray) -> np.ndarray:
        """How many positions the encoder sees of each sentence, given its rows in each field and its tokens."""
        return tokens

    @abstractmethod
    def collate(self, records: list[Record], width: int) -> LayerBatch:
        """`width` is that of the padded tokens. Rows are padded on the right, whatever the task's setting."""


@dataclass
class EncoderInput:
    vectors: Tensor  # [batch, length, dim]
    lengths: Tensor  # [batch]
    keep: Tensor | None = None  # [batch, tokens]: attend only to these positions, one per token
    weights: Tensor | None = None  # [batch, length]: factors on the attention logits
    spans: Tensor | None = None  # [batch, length, 2]: the tokens that each position stands for


class Method(nn.Module):
    """The base class uses no syntax. A subclass sets `feeds` and `output_dim`, and overrides `forward`."""

    @dataclass
    class Config:
        pass

    def __init__(self, config: Any, embed_dim: int, source: SyntaxSource) -> None:
        super().__init__()
        self.feeds: list[Feed] = []
        self.output_dim = embed_dim

    def forward(self, embeddings: Tensor, lengths: Tensor, *batches: LayerBatch) -> EncoderInput:
        """Token embeddings [batch, tokens, dim], padded on the right and ending in EOS, and one batch per feed."""
        return EncoderInput(embeddings, lengths)
