"""Tree linearization (the mixed encoder of Li et al. 2017): encode labels and tokens, attend to the tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.common.tensors.sequences import select
from fairseq_syntax.model.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.model.option import option
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows, token_words


class MixedBatch(TypedDict):
    labels: Tensor  # [batch, labels]
    order: Tensor  # [batch, length]: indices into the tokens followed by the labels
    lengths: Tensor  # [batch]
    keep: Tensor  # [batch, tokens]: each token's place in the order


class MixedSequence(Feed[MixedBatch]):
    axes = {"labels": "batch labels", "order": "batch positions"}

    def encoder_lengths(self, rows: Callable[[str], np.ndarray], tokens: np.ndarray) -> np.ndarray:
        return tokens + np.maximum(rows("nodes") - 1, 0)

    def collate(self, records: list[Record], width: int) -> MixedBatch:
        labels, orders, kept = [], [], []
        for record in records:
            nodes = record["nodes"][:-1][::-1]  # drop ROOT, and reverse the stored order so that parents come first
            words = token_words(record)
            # Depth-first order sorts by first word, with a word's labels from the top down and then its tokens.
            order = np.argsort(np.concatenate([nodes[:, 1], words]), kind="stable")
            is_token = order >= len(nodes)
            labels.append(nodes[:, 0])
            orders.append(np.where(is_token, order - len(nodes), order + width))
            kept.append(np.flatnonzero(is_token))
        return {
            "labels": pad_rows(labels),
            "order": pad_rows(orders),
            "lengths": torch.tensor([len(order) for order in orders]),
            "keep": pad_rows(kept, width),
        }


class TreeLinear(Method[MixedBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option(
            "dependency", "linearize the trees of this layer, which may hold dependency or constituency trees"
        )

    one_state_per_token = True

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        layer = source.layer(config.syntax_layer, ["dependency", "constituency"])
        self.feeds = [MixedSequence(layer)]
        self.labels = LabelEmbedding(layer.labels, embed_dim)

    def forward(self, embeddings: Tensor, lengths: Tensor, batch: MixedBatch) -> EncoderInput:
        symbols = torch.cat([embeddings, self.labels(batch["labels"])], 1)
        return EncoderInput(select(symbols, batch["order"]), batch["lengths"], keep=batch["keep"])
