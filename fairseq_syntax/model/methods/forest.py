"""Linearized packed forests (Ma et al. 2018): without scores, with scores on embeddings, or on attention."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import span_sums
from fairseq_syntax.model.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.model.option import option
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.model.parts.revision import Revision
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows, word_tokens

OPERATORS = "⊗⊙⊕©"
TERMS_OF_A_TAG = 3  # as in NN⊗man


class SymbolBatch(TypedDict):
    words: Tensor  # [batch, words + 1, 2], in tokens
    spans: Tensor  # [batch, symbols, 2], in words
    token_spans: Tensor  # [batch, symbols, 2], in tokens
    operators: Tensor  # [batch, symbols, 4]: how often each of OPERATORS occurs
    labels: Tensor  # [batch, labels]: every symbol's bag of labels, one after another
    owners: Tensor  # [batch, labels]: each label's symbol, from 1, and 0 for padding
    weights: Tensor  # [batch, symbols]
    lengths: Tensor  # [batch], in symbols


class SymbolSequence(Feed[SymbolBatch]):
    """A hyperedge's tails cover its head, so every symbol is a span of words, a bag of labels and operator counts."""

    axes = {"words": "batch words", "labels": "batch labels", "owners": "batch labels"}
    axes |= dict.fromkeys(["spans", "token_spans", "operators", "weights"], "batch positions")

    def encoder_lengths(self, rows: Callable[[str], np.ndarray], tokens: np.ndarray) -> np.ndarray:
        return rows("nodes") + rows("edges") + 1

    def collate(self, records: list[Record], width: int) -> SymbolBatch:
        words = [word_tokens(record) for record in records]
        spans, parts, is_edge, scores, labels = zip(*map(_symbols, records), strict=True)
        span_batch, part_batch, edge_batch = pad_rows(spans), pad_rows(parts), pad_rows(is_edge)
        joins = (span_batch.diff()[..., 0] - part_batch) * part_batch.gt(0)
        tokens = [
            np.stack([of[span[:, 0], 0], of[span[:, 1] - 1, 1]], 1) for of, span in zip(words, spans, strict=True)
        ]
        return {
            "words": pad_rows(words),
            "spans": span_batch,
            "token_spans": pad_rows(tokens),
            "operators": torch.stack([part_batch, joins, part_batch.sub(1) * edge_batch, edge_batch], -1),
            "labels": pad_rows(labels),
            "owners": pad_rows([np.arange(1, len(sizes) + 1).repeat(sizes) for sizes in parts]),
            "weights": pad_rows(scores, dtype=np.float32).sigmoid(),
            "lengths": torch.tensor([len(span) for span in spans]),
        }


def _symbols(record: Record) -> tuple[np.ndarray, ...]:
    """Return each symbol's span, its number of nodes, whether it is a hyperedge, and its score.

    The last array holds the labels of all symbols, in order.
    """
    nodes, edges, words = record["nodes"], record["edges"], len(record["word_tokens"])
    # Nodes are stored in visiting order and hyperedges by head, so a stable sort puts each after its node.
    owners = np.concatenate([np.arange(len(nodes)), edges[:, 0]])
    order = np.argsort(owners, kind="stable")
    parts = np.concatenate([np.ones(len(nodes), dtype=np.int64), edges[:, 1]])
    members = np.concatenate([np.arange(len(nodes)), record["tails"]])
    labels = nodes[members[np.argsort(np.repeat(owners, parts), kind="stable")], 0]
    spans = np.concatenate([nodes[owners[order], 1:], [[words, words + 1]]])  # EOS comes last
    scores = np.concatenate([np.zeros(len(nodes)), record["scores"]])
    return spans, *(np.append(column, 0) for column in (parts[order], order >= len(nodes), scores[order])), labels


def _expected_sizes(batch: SymbolBatch) -> Tensor:
    """Return how many times as large as that of a one-token node each symbol's sum should be: [batch, symbols, 1].

    Tokens and labels count as unrelated vectors, whose squares add up. An operator that occurs n times is n times
    as large.
    """
    operators = batch["operators"]
    labels = operators[..., :1]  # each has one ⊗
    squares = batch["token_spans"].diff() + labels + operators.square().sum(2, keepdim=True)
    return (squares / TERMS_OF_A_TAG).clamp(min=1).sqrt()


class ForestNoScore(Method[SymbolBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option("forest", "read this layer, which may hold forests or 1-best constituency trees")
        no_symbol_scale: bool = option(
            False, "leave each symbol a plain sum, which grows with its span; long sentences may then fail"
        )

    uses_scores = False

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        layer = source.layer(config.syntax_layer, ["forest", "constituency"])
        self.feeds = [SymbolSequence(layer)]
        self.feeds[0].needs_scores = self.uses_scores
        self.labels = LabelEmbedding(layer.labels, embed_dim)
        self.operators = nn.Embedding(len(OPERATORS), embed_dim)
        self.scales_symbols = Revision(config, "no_symbol_scale")

    def forward(self, embeddings: Tensor, lengths: Tensor, batch: SymbolBatch) -> EncoderInput:
        # Sum tokens into words first, because a token that overlaps two words counts in both.
        symbols = span_sums(span_sums(embeddings, batch["words"]), batch["spans"])  # [batch, symbols, dim]
        labels = self._label_sums(batch["labels"], batch["owners"], symbols.size(1))
        symbols = symbols + labels + batch["operators"].to(symbols.dtype) @ self.operators.weight
        if self.scales_symbols:
            symbols = symbols / _expected_sizes(batch).to(symbols.dtype)
        encoded = EncoderInput(symbols, batch["lengths"], spans=batch["token_spans"])
        self.apply_weights(encoded, batch["weights"].to(symbols.dtype))
        return encoded

    def _label_sums(self, labels: Tensor, owners: Tensor, symbols: int) -> Tensor:
        """2 x [batch, labels] -> [batch, symbols, dim]. A row's padding is one more bag, which is left out."""
        (batch, room), bags = labels.shape, torch.arange(1, symbols + 2, device=labels.device)
        starts = torch.searchsorted(owners.where(owners > 0, symbols + 1), bags.repeat(batch, 1))
        starts += room * torch.arange(batch, device=labels.device)[:, None]
        sums = F.embedding_bag(labels.flatten(), self.labels.weight, starts.flatten(), mode="sum")
        return sums.view(batch, symbols + 1, -1)[:, :-1]

    def apply_weights(self, encoded: EncoderInput, weights: Tensor) -> None:
        """Use the sigmoid of each symbol's score, `weights` [batch, symbols]. This class ignores it."""


class ScoreOnEmbedding(ForestNoScore):
    uses_scores = True

    def apply_weights(self, encoded: EncoderInput, weights: Tensor) -> None:
        encoded.vectors = encoded.vectors * weights[..., None]


class ScoreOnAttention(ForestNoScore):
    uses_scores = True

    def apply_weights(self, encoded: EncoderInput, weights: Tensor) -> None:
        encoded.weights = weights
