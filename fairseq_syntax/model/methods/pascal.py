"""Parent-scaled self-attention (Bugliarello and Okazaki 2020). It has no parameters.

In half of the first layer's heads, a token's logits are multiplied by the normal density around the middle token of
its word's parent. A root and EOS are their own parents. In training, some rows are left unscaled at random. The
factors follow the authors' code.
"""

import math
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.model.option import Role, option
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows, parents, token_words, word_tokens


class ParentBatch(TypedDict):
    parents: Tensor  # [batch, tokens]: the middle of the parent word, in tokens


class ParentPositions(Feed[ParentBatch]):
    def collate(self, records: list[Record], width: int) -> ParentBatch:
        rows = []
        for record in records:
            heads = parents(record)
            heads = np.where(heads == heads[-1], np.arange(len(heads)), heads)  # a root is its own parent
            middles = (word_tokens(record).sum(1) - 1) / 2
            rows.append(middles[heads][token_words(record)])
        return {"parents": pad_rows(rows, width, np.float32)}


class Pascal(Method[ParentBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option("dependency", "read the dependency trees from this layer")
        pascal_heads: int = option(0, "scale this many heads of the first encoder layer; 0 means half of them")
        pascal_variance: float = option(
            1.0, "set the variance of the Gaussian around a token's parent, in tokens squared"
        )
        parent_ignoring: float = option(
            0.3, "leave a token's attention in a head unscaled with this probability in training", role=Role.TRAINING
        )

    keeps_embeddings = True

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        if (available := getattr(config, "encoder_attention_heads", None)) is None:
            raise InputError("Pascal scales self-attention, which only the Transformer has.")
        self.feeds = [ParentPositions(source.layer(config.syntax_layer, ["dependency"]))]
        self.heads = config.pascal_heads or math.ceil(available / 2)
        self.variance, self.ignoring = config.pascal_variance, config.parent_ignoring
        if not (0 < self.heads <= available and self.variance > 0):
            raise InputError("--pascal-heads must be at most --encoder-attention-heads, and --pascal-variance above 0.")

    def forward(self, embeddings: Tensor, lengths: Tensor, batch: ParentBatch) -> EncoderInput:
        centres = batch["parents"].float()[:, None, :, None]  # [batch, 1, queries, 1]
        distances = torch.arange(embeddings.size(1), device=embeddings.device) - centres
        weights = (distances.square() / (-2 * self.variance)).exp() / math.sqrt(2 * math.pi * self.variance)
        weights = weights.expand(-1, self.heads, -1, -1)
        if self.training:
            weights = weights.masked_fill(torch.rand_like(weights[..., :1]) < self.ignoring, 1)
        return EncoderInput(embeddings, lengths, self_weights=weights)
