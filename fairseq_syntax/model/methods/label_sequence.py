"""The parallel and hierarchical encoders of Li et al. 2017: a second RNN reads the tree's labels.

That RNN is bidirectional, with 100 units each way. It reads the labels depth first, without ROOT, and then one for
EOS. Each token gets the state at its word's tag. The parallel encoder joins that to the token's state, and the
hierarchical one to its embedding.
"""

from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.common.tensors.sequences import BidirectionalRNN, select
from fairseq_syntax.model.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.model.option import option
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.syntax.data_bin.records import UNKNOWN_LABEL, Record, pad_rows, token_words


class LabelBatch(TypedDict):
    labels: Tensor  # [batch, labels]
    lengths: Tensor  # [batch], in labels
    tags: Tensor  # [batch, tokens]: the place of each token's tag among the labels


class LabelSequence(Feed[LabelBatch]):
    """Batches the tree's labels depth first, without ROOT, followed by one label for EOS."""

    axes = {"labels": "batch labels"}

    def collate(self, records: list[Record], width: int) -> LabelBatch:
        labels, tags = [], []
        for record in records:
            nodes = record["nodes"][:-1][::-1]  # parents first
            nodes = nodes[np.argsort(nodes[:, 1], kind="stable")]
            labels.append(np.append(nodes[:, 0], UNKNOWN_LABEL))
            starts = np.append(nodes[:, 1], len(record["word_tokens"]))
            tags.append(np.searchsorted(starts, token_words(record), "right") - 1)  # the last label that starts there
        lengths = torch.tensor([len(row) for row in labels])
        return {"labels": pad_rows(labels), "lengths": lengths, "tags": pad_rows(tags, width)}


class LabelEncoder(Method[LabelBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option(
            "constituency", "read the trees from this layer, which may hold constituency or dependency trees"
        )
        label_embed_dim: int = option(100, "set the size of the label embeddings")
        label_hidden_size: int = option(100, "set the size of each direction of the RNN that reads the labels")

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        layer = source.layer(config.syntax_layer, ["constituency", "dependency"])
        self.feeds = [LabelSequence(layer)]
        self.labels = LabelEmbedding(layer.labels, config.label_embed_dim)
        cell = getattr(config, "rnn_cell", None) or "lstm"  # use the backbone's kind of cell, if it has one
        self.rnn = BidirectionalRNN(cell, config.label_embed_dim, config.label_hidden_size)

    def join(self, vectors: Tensor, batch: LabelBatch) -> Tensor:
        """Append the state at each token's tag: [batch, tokens, dim] -> [batch, tokens, dim + 2 * hidden]."""
        return torch.cat([vectors, select(self.rnn(self.labels(batch["labels"]), batch["lengths"]), batch["tags"])], 2)


class TreeParallel(LabelEncoder):
    keeps_embeddings = True
    one_state_per_token = True

    def __init__(self, config: LabelEncoder.Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        self.state_dim += 2 * config.label_hidden_size

    def refine(self, encoded: EncoderInput, batch: LabelBatch) -> EncoderInput:
        return replace(encoded, vectors=self.join(encoded.vectors, batch))


class TreeHierarchical(LabelEncoder):
    enriches_tokens = True

    def __init__(self, config: LabelEncoder.Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        self.output_dim += 2 * config.label_hidden_size

    def forward(self, embeddings: Tensor, lengths: Tensor, batch: LabelBatch) -> EncoderInput:
        return EncoderInput(self.join(embeddings, batch), lengths)
