"""What a syntax method is: a feed that batches its layer in the data loader, and a module that reads that batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar, TypeVarTuple

import numpy as np
from torch import Tensor, nn

from fairseq_syntax.syntax.data_bin.layer_info import LayerInfo
from fairseq_syntax.syntax.data_bin.records import Record

if TYPE_CHECKING:  # it imports supar, which a model without a live parser does not need
    from fairseq_syntax.syntax.parsers.interface import Parser

# A batch is a plain dict of tensors, since fairseq moves nothing else to the device. Each feed names its fields in a
# TypedDict.
LayerBatch = dict[str, Any]
Batch = TypeVar("Batch", bound=Mapping[str, object])
Batches = TypeVarTuple("Batches")  # a method's batches, one for each of its feeds


class SyntaxSource(Protocol):
    """What a method can ask of the data-bin while it is built."""

    def layer(self, name: str, kinds: Sequence[str]) -> LayerInfo:
        """Return the layer `name`, which must be of one of these kinds."""

    def has_layer(self, name: str) -> bool: ...

    def live_parser(self, name: str) -> tuple[LayerInfo, "Parser"]:
        """Return the layer of plain words, and the dependency parser that stands for the states layer `name`."""


class Feed(ABC, Generic[Batch]):
    """Turns records into a batch. It runs in the data loader, so all index arithmetic belongs here."""

    needs_scores = False
    # For CUDA graphs, the names of the first axes of each tensor whose size does not follow from `records` and `width`,
    # as in {"spans": "batch words"}. Zeros are added at their ends. The axis that `encoder_lengths` counts is named
    # "positions".
    axes: Mapping[str, str] = {}

    def __init__(self, layer: LayerInfo) -> None:
        self.layer = layer
        # Feeds with one key share one batch, so a feed with settings of its own must add them to it.
        self.key = f"{type(self).__module__}.{type(self).__qualname__}/{layer.name}/{layer.parser}"

    def encoder_lengths(self, rows: Callable[[str], np.ndarray], tokens: np.ndarray) -> np.ndarray:
        """Count the positions that the encoder sees of each sentence, given its rows in each field and its tokens."""
        return tokens

    @abstractmethod
    def collate(self, records: list[Record], width: int) -> Batch:
        """Make a batch of `records`, whose tokens are padded to `width`.

        Rows are padded on the right, whatever the task's setting.
        """

    def collate_for_graphs(self, records: list[Record], width: int) -> Batch:
        """Make a batch in which only the sizes of the declared `axes` depend on what the records hold."""
        return self.collate(records, width)


@dataclass
class EncoderInput:
    """What goes into the encoder. `Method.refine` gets and returns the encoder's states in the same form."""

    vectors: Tensor  # [batch, length, dim]
    lengths: Tensor  # [batch]
    keep: Tensor | None = None  # [batch, tokens]: attend only to these positions, one per token
    weights: Tensor | None = None  # [batch, length]: factors on the attention logits
    spans: Tensor | None = None  # [batch, length, 2]: the tokens that each position stands for
    self_weights: Tensor | None = None  # [batch, some heads, length, length]: factors on the first layer's logits
    for_coverage: dict[str, Tensor] = field(default_factory=dict)  # tensors that join the decoder's memory, batch first
    beside: "EncoderInput | None" = None  # in the added form, what the encoder reads in a second pass


class Coverage(nn.Module, ABC):
    """What a recurrent decoder's attention remembers. It keeps that in `state`, in tensors with the batch first."""

    @abstractmethod
    def start(self, memory: dict[str, Tensor], state: dict[str, Tensor]) -> None:
        """Put the first coverage into `state`. `memory["values"]` are the states to attend to."""

    @abstractmethod
    def logits(self, query: Tensor, state: dict[str, Tensor]) -> Tensor:
        """Return what to add to the attention's logits: [batch, dim] -> [batch, 1, positions]."""

    @abstractmethod
    def update(self, query: Tensor, attention: Tensor, memory: dict[str, Tensor], state: dict[str, Tensor]) -> None:
        """Update the coverage in `state` with a step's attention, [batch, 1, positions]."""


class Scores(NamedTuple):
    """What an objective finds in a batch. The tensors have one shape, [batch, ...], such as [batch, tokens]."""

    losses: Tensor
    counted: Tensor  # false for padding
    correct: Tensor | None = None  # for the accuracy in the log


class Objective(nn.Module, ABC, Generic[*Batches]):
    """A loss beside the translation's. It exists only in training, so only the training split needs its layers.

    Its counted losses are summed, multiplied by `weight`, and divided by what the translation's loss is divided by.
    """

    def __init__(self, feeds: Sequence[Feed], weight: float) -> None:
        super().__init__()
        self.feeds, self.weight = list(feeds), weight

    @abstractmethod
    def forward(self, states: Tensor, lengths: Tensor, *batches: *Batches) -> Scores:
        """Score the encoder's top states [batch, tokens, state_dim], given one batch for each feed."""


class Method(nn.Module, Generic[*Batches]):
    """The base class uses no syntax. A subclass sets `feeds`, and overrides the steps at which it acts."""

    @dataclass
    class Config:
        pass

    # The method leaves the embeddings as they are, so the Transformer needs no map to its width.
    keeps_embeddings = False
    # The method only gives each token another vector, so it can go under another method.
    enriches_tokens = False
    # The method ends with one state for each token, so its added form needs no attention.
    one_state_per_token = False
    default_form = "paper"  # the default of --syntax-form
    # The learning rate of its recurrent `_small` preset in the paper form, if the backbone's rate does not suit it.
    small_recurrent_rate: float | None = None

    def __init__(self, config: Any, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        """`state_dim` is the width of the encoder's states."""
        super().__init__()
        self.feeds: list[Feed] = []
        self.resolved: dict[str, Any] = {}  # settings that it took from the data-bin, for the checkpoint to keep
        self.output_dim, self.state_dim = embed_dim, state_dim  # the widths after `forward` and after `refine`

    def forward(self, embeddings: Tensor, lengths: Tensor, *batches: *Batches) -> EncoderInput:
        """Make the encoder's input from the embeddings [batch, tokens, dim] and one batch for each feed.

        The embeddings end in EOS and are padded on the right.
        """
        return EncoderInput(embeddings, lengths)

    def refine(self, encoded: EncoderInput, *batches: *Batches) -> EncoderInput:
        """Turn the encoder's states into those that the decoder attends to."""
        return encoded

    def start_in_place_of(self, embedding_size: Tensor) -> None:
        """Set first weights for the paper form, after the backbone has set its own.

        `embedding_size` is the root mean square of the embeddings.
        """

    def make_coverage(self, query_dim: int) -> Coverage | None:
        return None

    def make_objectives(self, config: Any, state_dim: int, source: SyntaxSource) -> list[tuple[str, Objective]]:
        """Return the method's own losses, each with its name in the log. This is called only for training."""
        return []

    @classmethod
    def translates_as_the_baseline(cls) -> bool:
        """That holds for the baseline, and for a method that only adds to the loss."""
        return all(getattr(cls, step) is getattr(Method, step) for step in ("forward", "refine", "make_coverage"))
