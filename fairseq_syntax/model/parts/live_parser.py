"""A parser that runs while the model trains or translates, in place of states that were stored."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.tensors.sequences import select
from fairseq_syntax.model.method import Feed
from fairseq_syntax.syntax.aligning.cutting import WordCutter
from fairseq_syntax.syntax.data_bin.layer_info import LayerInfo
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows, stored_sentence, unpack_strings

if TYPE_CHECKING:  # they import supar, which a model on stored states does not need
    from fairseq_syntax.syntax.parsers.encoder import ParserEncoder
    from fairseq_syntax.syntax.parsers.lexicon import Lexicon
    from fairseq_syntax.syntax.parsers.pretrained import PretrainedEncoder

# Of a fine-tuned parser: the rate of Zhang et al., and the one at which `train-parser` tunes a pretrained encoder.
HIGHEST_RATE, HIGHEST_PRETRAINED_RATE = 0.0005, 0.0001


class StateBatch(TypedDict):
    states: Tensor  # [batch, tokens, dim], in float16


def parser_words(records: list[Record], cutter: WordCutter) -> tuple[list[list[str]], list[np.ndarray]]:
    """Each line's words for the parser, and each token's word among them. Words count from 1, and a tag has 0."""
    if cutter.tokenize is None and not cutter.tags.pattern:  # the stored words are the parser's
        return [unpack_strings(r["words"]) for r in records], [r["token_words"] + 1 for r in records]
    lines = cutter.cut([stored_sentence(record, cutter.subwords, cutter.respells) for record in records])
    positions = [(np.array(line.alignment.token_words, int) + 1 - len(line.tags)).clip(min=0) for line in lines]
    return [line.words for line in lines], positions


class LoaderStates(Feed[StateBatch]):
    """Batches the states of a parser that is not a torch module of ours. It runs in the data loader, on the CPU."""

    def __init__(self, layer: LayerInfo, states: Callable[[list[list[str]]], list[np.ndarray]]) -> None:
        super().__init__(layer)
        self.states = states

    def collate(self, records: list[Record], width: int) -> StateBatch:
        words, positions = parser_words(records, self.layer.cutter)
        # Tags and EOS get row -1, the root's.
        rows = [states[np.append(own, 0) - 1] for states, own in zip(self.states(words), positions, strict=True)]
        return {"states": pad_rows(rows, width, np.float16)}


class WordBatch(TypedDict):
    ids: Tensor  # [batch, words + 1, pieces], from the parser's lexicon
    positions: Tensor  # [batch, tokens]: each token's word among the ids


class ParserInput(Feed[WordBatch]):
    def __init__(self, layer: LayerInfo, lexicon: "Lexicon") -> None:
        super().__init__(layer)
        self.lexicon = lexicon
        self.axes = {"ids": "batch words"}

    def collate(self, records: list[Record], width: int) -> WordBatch:
        words, positions = parser_words(records, self.layer.cutter)
        return {"ids": self.lexicon.encode(words), "positions": pad_rows(positions, width)}  # EOS gets 0, the root


class LiveParser(nn.Module):
    """Runs a parser's encoder inside the translation model."""

    keeps_initialization = True
    comes_trained = True

    def __init__(
        self, encoder: "ParserEncoder | PretrainedEncoder", finetune: bool, mix_layers: bool, rate: float | None
    ) -> None:
        super().__init__()
        if mix_layers and encoder.depth == 1:
            raise InputError("--mix-parser-layers needs a parser with several recurrent layers. Leave it out.")
        if rate is not None and not rate > 0:
            raise InputError(f"--parser-lr {rate} would teach the parser nothing. Give a number over 0.")
        self.rate, self.highest_rate = rate, HIGHEST_PRETRAINED_RATE if encoder.is_pretrained else HIGHEST_RATE
        self.encoder = encoder.requires_grad_(finetune)
        self.finetune = finetune
        self.layer_weights = nn.Parameter(torch.zeros(encoder.depth)) if mix_layers else None
        self.register_state_dict_post_hook(_drop_frozen_weights)
        self.register_load_state_dict_pre_hook(_add_missing_weights)

    def train(self, mode: bool = True) -> "LiveParser":
        super().train(mode)
        self.encoder.train(mode and self.finetune)
        return self

    def forward(self, ids: Tensor, positions: Tensor) -> Tensor:
        """Give each token its word's state: [batch, words + 1, pieces], [batch, tokens] -> [batch, tokens, dim]."""
        layers = self.encoder(ids)
        states = layers[-1]
        if self.layer_weights is not None:
            states = torch.stack(layers, -1) @ self.layer_weights.softmax(0)
        # Round as stored states are, but keep the gradient out of float16, where it would underflow.
        states = states + (states.half().to(states.dtype) - states).detach()
        return select(states, positions)

    def supplied_weights(self, prefix: str) -> dict[str, Tensor]:
        """Return the weights that the data-bin supplies, so that a checkpoint may lack them."""
        return self.encoder.state_dict(prefix=prefix + "encoder.")


def _drop_frozen_weights(parser: LiveParser, state_dict: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Keep a frozen parser's weights out of the checkpoint, since the data-bin has them.

    So a model can load the same checkpoint with stored states or with a live parser.
    """
    for name in () if parser.finetune else parser.supplied_weights(prefix):
        del state_dict[name]


def _add_missing_weights(parser: LiveParser, state_dict: dict[str, Tensor], prefix: str, *_: object) -> None:
    for name, weight in parser.supplied_weights(prefix).items():
        state_dict.setdefault(name, weight)
