"""Syntactic graph convolutions (Bastings et al. 2017) over the encoder's states.

Each layer adds relu(sum over u -> v of g * (W_dir h_u + b_label)) to h_v, with g = sigmoid(w_dir h_u + c_label). The
directions are to dependents, to heads and the self-loop, and a label has a bias in each of the first two. Training
drops some of the messages along arcs, and rescales the rest.

EOS is the virtual root. A word is the mean of its tokens, and what the layers add to a word is added to each of its
tokens.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import select, span_means
from fairseq_syntax.model.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.model.option import Role, option
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows, parents, token_words, word_tokens


class EdgeBatch(TypedDict):
    spans: Tensor  # [batch, words + 1, 2], in tokens
    token_words: Tensor  # [batch, tokens]
    ends: Tensor  # [arcs, 2]: the head's and the dependent's word * batch + their sentence
    relations: Tensor  # [arcs]
    present: Tensor  # [arcs, 1]: false for padding


class Edges(Feed[EdgeBatch]):
    axes = {"spans": "batch words", "ends": "arcs", "relations": "arcs", "present": "arcs"}

    def collate(self, records: list[Record], width: int) -> EdgeBatch:
        ends = [
            np.stack([parents(record)[:-1], np.arange(len(record["heads"]))], 1) * len(records) + sentence
            for sentence, record in enumerate(records)
        ]
        relations = torch.from_numpy(np.concatenate([record["relations"] for record in records])).long()
        return {
            "spans": pad_rows([word_tokens(record) for record in records]),  # the virtual root takes the place of EOS
            "token_words": pad_rows([token_words(record) for record in records], width),
            "ends": torch.from_numpy(np.concatenate(ends)),
            "relations": relations,
            "present": torch.ones(len(relations), 1, dtype=torch.bool),
        }


class GraphConvolution(nn.Module):
    """Computes relu(sum over arcs u -> v of g * (W_dir h_u + b_label)), with g = sigmoid(w_dir h_u + c_label)."""

    keeps_initialization = True  # random biases would drown the recurrent encoder's small first states

    def __init__(self, labels: Sequence[str], dim: int, edge_dropout: float) -> None:
        super().__init__()
        self.edge_dropout = edge_dropout
        # The three directions are the self-loop, to dependents and to heads. The gates have a map of their own, since
        # an odd width would slow the large product.
        self.messages, self.gates = nn.Linear(dim, 3 * dim, bias=False), nn.Linear(dim, 3, bias=False)
        self.biases = nn.ModuleList(LabelEmbedding(labels, dim + 1) for _ in ("to dependents", "to heads"))
        self.loop_bias = nn.Parameter(torch.zeros(dim + 1))
        for table in self.biases:
            nn.init.zeros_(table.weight)  # type: ignore[arg-type]

    def forward(self, words: Tensor, batch: EdgeBatch) -> Tensor:
        """Pass messages along the arcs once: [words, dim] -> [words, dim]."""
        messages, gates = self.messages(words).chunk(3, 1), self.gates(words).chunk(3, 1)
        total = (messages[0] + self.loop_bias[1:]) * (gates[0] + self.loop_bias[:1]).sigmoid()
        ends = batch["ends"].T.contiguous().unbind()
        for message, gate, table, senders, receivers in zip(
            messages[1:], gates[1:], self.biases, ends, ends[::-1], strict=True
        ):
            gate_bias, bias = table(batch["relations"]).split([1, words.size(1)], 1)
            openness = (gate.index_select(0, senders) + gate_bias).sigmoid() * batch["present"]
            openness = F.dropout(openness, self.edge_dropout, self.training)
            total = total.index_add(0, receivers, openness * (message.index_select(0, senders) + bias))
        return total.relu()


class SyntaxGcn(Method[EdgeBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option("dependency", "read the dependency trees from this layer")
        gcn_layers: int = option(2, "stack this many graph convolutions, each with a residual connection")
        edge_dropout: float = option(0.2, "drop each arc with this probability in training", role=Role.TRAINING)

    keeps_embeddings = True
    one_state_per_token = True

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        layer = source.layer(config.syntax_layer, ["dependency"])
        self.feeds = [Edges(layer)]
        self.layers = nn.ModuleList(
            GraphConvolution(layer.labels, state_dim, config.edge_dropout) for _ in range(config.gcn_layers)
        )

    def refine(self, encoded: EncoderInput, batch: EdgeBatch) -> EncoderInput:
        """Convolve over words, each the mean of its tokens, and add what a word gains to each of its tokens."""
        words = span_means(encoded.vectors, batch["spans"]).transpose(0, 1).contiguous()  # [words + 1, batch, dim]
        gain = torch.zeros_like(words)
        for layer in self.layers:
            gain = gain + layer((words + gain).flatten(0, 1), batch).view_as(words)
        return replace(encoded, vectors=encoded.vectors + select(gain.transpose(0, 1), batch["token_words"]))
