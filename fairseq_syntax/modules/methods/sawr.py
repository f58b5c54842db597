"""Syntax-aware word representations (Zhang et al. 2019): the input is [emb(x); W o + b], o being a parser's state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Optional, TypedDict, cast

import numpy as np
import torch
from torch import Tensor, nn

from fairseq_syntax.errors import InputError
from fairseq_syntax.kernels.dropout import Dropout
from fairseq_syntax.modules.method import EncoderInput, Feed, LayerInfo, Method, SyntaxSource
from fairseq_syntax.modules.option import Role, option
from fairseq_syntax.modules.records import Record, pad_rows, stored_sentence, token_words, unpack_strings
from fairseq_syntax.modules.sequences import select
from fairseq_syntax.syntax.cutting import WordCutter

if TYPE_CHECKING:  # parsing imports modules, and not the other way round
    from fairseq_syntax.parsing.encoder import ParserEncoder
    from fairseq_syntax.parsing.lexicon import Lexicon
    from fairseq_syntax.parsing.pretrained import PretrainedEncoder

# Of a fine-tuned parser: the rate of Zhang et al., and the one at which `train-parser` tunes a pretrained encoder.
HIGHEST_RATE, HIGHEST_PRETRAINED_RATE = 0.0005, 0.0001


class StateBatch(TypedDict):
    states: Tensor  # [batch, tokens, dim], in float16


class StoredStates(Feed[StateBatch]):
    def collate(self, records: list[Record], width: int) -> StateBatch:
        # The root's state is the last row, which is where EOS points.
        return {"states": pad_rows([r["states"][token_words(r)] for r in records], width, np.float16)}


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

    def weights(self, prefix: str) -> dict[str, Tensor]:
        return self.encoder.state_dict(prefix=prefix + "encoder.")


def _drop_frozen_weights(parser: LiveParser, state_dict: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Keep a frozen parser's weights out of the checkpoint, since the data-bin has them.

    So a model can load the same checkpoint with stored states or with a live parser.
    """
    for name in () if parser.finetune else parser.weights(prefix):
        del state_dict[name]


def _add_missing_weights(parser: LiveParser, state_dict: dict[str, Tensor], prefix: str, *_: object) -> None:
    for name, weight in parser.weights(prefix).items():
        state_dict.setdefault(name, weight)


class Sawr(Method[StateBatch | WordBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option("states", "read the parser's states from this layer")
        sawr_dim: int = option(0, "project the parser's states to this size; 0 means the size of the embeddings")
        sawr_dropout: float = option(0.0, "apply this much dropout to the parser's states", role=Role.TRAINING)
        sawr_scale: float = option(
            1.0, "multiply the parser's states by this factor", small_recurrent=0.3, small_below=0.05, added=1.0
        )
        live_parser: bool = option(
            False, "run the parser inside the model instead of reading stored states", role=Role.TRAINING
        )
        finetune_parser: bool = option(False, "let the translation loss update the parser (implies --live-parser)")
        parser_lr: Optional[float] = option(
            None,
            "fine-tune the parser at this peak rate, on the schedule of --lr "
            f"(default: --lr, but with Adam at most {HIGHEST_RATE}, or {HIGHEST_PRETRAINED_RATE} if it is pretrained)",
            role=Role.TRAINING,
        )
        mix_parser_layers: bool = option(False, "learn a mix of all the parser's layers (implies --live-parser)")

    enriches_tokens = True
    small_recurrent_rate = 0.005

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        self.parser: LiveParser | None = None
        if config.live_parser or config.finetune_parser or config.mix_parser_layers:
            layer, parser = source.live_parser(config.syntax_layer)
            if encoder := parser.torch_encoder:
                self.feeds = [ParserInput(layer, encoder.lexicon)]
                self.parser = LiveParser(
                    encoder.module, config.finetune_parser, config.mix_parser_layers, config.parser_lr
                )
            elif config.finetune_parser or config.mix_parser_layers:
                flag = "--finetune-parser" if config.finetune_parser else "--mix-parser-layers"
                raise InputError(f"{flag} cannot reach into a spacy: or stanza: parser. Leave it out.")
            else:
                # The feed holds a function and not the parser, so that a copy of the model does not copy the parser.
                self.feeds = [LoaderStates(layer, lambda sentences: parser.states(sentences))]
        else:
            layer = source.layer(config.syntax_layer, ["states"])
            self.feeds = [StoredStates(layer)]
        self.dropout, self.scale = Dropout(config.sawr_dropout), config.sawr_scale
        self.projection = nn.Linear(layer.dim, config.sawr_dim or embed_dim)
        self.output_dim = embed_dim + self.projection.out_features

    def forward(self, embeddings: Tensor, lengths: Tensor, batch: StateBatch | WordBatch) -> EncoderInput:
        states = cast(StateBatch, batch)["states"] if self.parser is None else self.parser(**batch)
        syntax = self.projection(self.dropout(states.to(embeddings.dtype) * self.scale))  # [batch, tokens, sawr_dim]
        return EncoderInput(torch.cat([embeddings, syntax], -1), lengths)

    def start_in_place_of(self, embedding_size: Tensor) -> None:
        """Start the projection at zero, so that the model first reads the words alone.

        A parser's states tell more about the whole sentence than untrained embeddings do. Given them from the start,
        the decoder can settle on one position as a summary of a long sentence, and never learn to align.
        """
        nn.init.zeros_(self.projection.weight)
        nn.init.zeros_(self.projection.bias)
