"""A decoder as the search sees it: one step at a time, for a few hypotheses of each unfinished sentence."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_syntax.modules.backbones.base import Decoder, DecoderState, Memory


class Moves(NamedTuple):
    """How the hypotheses of one step become those of the next."""

    rows: Tensor  # [sentences that go on, beam]: each hypothesis's parent, in the flattened [sentences, width]
    holes: Tensor  # the places of finished sentences...
    movers: Tensor  # ...and the sentences from the batch's end that take them, so that no other one is copied

    def follow(self, tensor: Tensor) -> Tensor:
        """Give each hypothesis its parent's values: [sentences, width, ...] -> [sentences that go on, beam, ...]."""
        return tensor.flatten(0, 1).index_select(0, self.rows.flatten()).unflatten(0, self.rows.shape)

    def compact(self, tensor: Tensor) -> Tensor:
        """Drop the finished sentences' values, in place: [sentences, ...] -> [sentences that go on, ...]."""
        if len(self.holes):
            tensor.index_copy_(0, self.holes, tensor.index_select(0, self.movers))
        return tensor[: len(self.rows)]


class Steps(ABC):
    """A sentence has one hypothesis at the first step and a whole beam after it. That number is the `width`."""

    @abstractmethod
    def step(self, embeddings: Tensor, need_attention: bool) -> tuple[Tensor, Tensor | None]:
        """[sentences, width, dim] -> features [sentences, width, dim] and attention [sentences, width, positions]."""

    @abstractmethod
    def move(self, moves: Moves) -> None: ...


class AnyDecoderSteps(Steps):
    """Steps through any decoder, such as one with coverage.

    Each hypothesis has its own copy of the memory, as in fairseq.
    """

    def __init__(self, decoder: Decoder, memory: Memory) -> None:
        self.decoder, self.memory = decoder, memory
        self.state: DecoderState = {}
        self.shape = torch.Size()

    def step(self, embeddings: Tensor, need_attention: bool) -> tuple[Tensor, Tensor | None]:
        self.shape = embeddings.shape[:2]
        features, attention = self.decoder(embeddings.flatten(0, 1)[:, None], self.memory, self.state, need_attention)
        return features.view(*self.shape, -1), None if attention is None else attention.view(*self.shape, -1)

    def move(self, moves: Moves) -> None:
        rows = moves.rows.flatten()
        self.state = {name: tensor.index_select(0, rows) for name, tensor in self.state.items()}
        if moves.rows.shape != self.shape:  # otherwise each hypothesis has stayed within its sentence
            self.memory = {name: tensor.index_select(0, rows) for name, tensor in self.memory.items()}
