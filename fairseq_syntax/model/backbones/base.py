"""The interface of a backbone: its config, encoder and decoder."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import select
from fairseq_syntax.model.method import EncoderInput, Method
from fairseq_syntax.model.option import option

Memory = dict[str, Tensor]  # what the decoder attends to, keys already projected; batch first


class DecoderState(TypedDict):
    """All that a decoder knows in a search. A sentence's hypotheses share its memory and its cache."""

    memory: Memory  # [sentences, ...]; no step changes it
    cache: dict[str, Tensor]  # [sentences, ...]; a step writes its own part in place
    own: dict[str, Tensor]  # [sentences, hypotheses, ...]; a step replaces it, and each hypothesis inherits it


@dataclass
class BackboneConfig:
    encoder_embed_dim: int = option(512, "set the size of the source embeddings")
    decoder_embed_dim: int = option(512, "set the size of the target embeddings")
    share_decoder_input_output_embed: bool = option(False, "tie the output layer to the target embeddings")
    share_all_embeddings: bool = option(
        False, "tie the source embeddings, the target embeddings and the output layer; this needs --joined-dictionary"
    )


class Encoder(nn.Module, ABC):
    embedding_scale = 1.0

    @abstractmethod
    def __init__(self, config: Any, method: Method) -> None:
        super().__init__()

    @staticmethod
    @abstractmethod
    def state_dim(config: Any) -> int: ...

    @abstractmethod
    def encode(self, source: EncoderInput) -> Tensor:
        """Return the state at each position: [batch, length, state_dim]."""

    @abstractmethod
    def memorize(self, states: Tensor, mask: Tensor, weights: Tensor | None) -> Memory:
        """Project the keys once. Scaling a key by its weight scales every attention logit on it."""

    def forward(self, source: EncoderInput, token_lengths: Tensor) -> EncoderInput:
        """Encode `source`, and return the states at the positions that it keeps."""
        encoded = replace(source, vectors=self.encode(source), keep=None, self_weights=None)
        if (keep := source.keep) is not None:
            encoded.vectors, encoded.lengths = select(encoded.vectors, keep), token_lengths
            encoded.weights = None if source.weights is None else source.weights.gather(1, keep)
            encoded.spans = None if source.spans is None else select(source.spans, keep)
        if source.beside:
            encoded.beside = self(source.beside, token_lengths)
        return encoded


class Decoder(nn.Module, ABC):
    output_dim: int

    @abstractmethod
    def __init__(self, config: Any, method: Method) -> None:
        super().__init__()

    @abstractmethod
    def forward(self, embeddings: Tensor, memory: Memory, need_attention: bool) -> tuple[Tensor, Tensor | None]:
        """Decode whole targets [batch, steps, dim].

        Returns the features [batch, steps, output_dim] and the attention [batch, steps, positions].
        """

    @abstractmethod
    def start(self, memory: Memory, beam: int, expected_steps: int) -> DecoderState:
        """Begin a search with `beam` hypotheses for each sentence."""

    def make_room(self, state: DecoderState, steps: int) -> None:
        """Enlarge the state to hold this many steps, if it holds fewer."""

    @abstractmethod
    def step(
        self, embeddings: Tensor, state: DecoderState, position: Tensor, steps: int | None, need_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Decode one token of each hypothesis, [sentences, hypotheses, dim], with results as those of `forward`.

        `position` counts the earlier steps, on the device. `steps` counts this one too, and is None in a graph, which
        serves many steps. At the first step there may be a single hypothesis, which then stands for the whole beam.
        """


@dataclass(frozen=True)
class Backbone:
    config: type[BackboneConfig]
    small: dict[str, float]  # the defaults that its `_small` presets change
    encoder: type[Encoder]
    decoder: type[Decoder]
    # Sets the first weights of a module, given the token embeddings in it.
    initialize: Callable[[nn.Module, list[Tensor]], None]
    objective_warmup: int = 0  # the default of --objective-warmup, for a model without a base
