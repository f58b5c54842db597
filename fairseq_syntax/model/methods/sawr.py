"""Syntax-aware word representations (Zhang et al. 2019): the input is [emb(x); W o + b], o being a parser's state."""

from dataclasses import dataclass
from typing import Optional, cast

import numpy as np
import torch
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.kernels.dropout import Dropout
from fairseq_syntax.model.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.model.option import Role, option
from fairseq_syntax.model.parts.live_parser import (
    HIGHEST_PRETRAINED_RATE,
    HIGHEST_RATE,
    LiveParser,
    LoaderStates,
    ParserInput,
    StateBatch,
    WordBatch,
)
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows, token_words


class StoredStates(Feed[StateBatch]):
    def collate(self, records: list[Record], width: int) -> StateBatch:
        # The root's state is the last row, which is where EOS points.
        return {"states": pad_rows([r["states"][token_words(r)] for r in records], width, np.float16)}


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
