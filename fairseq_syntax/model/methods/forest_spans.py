"""The whole forest at the baseline's cost: each token is told which phrases are likely to open, close and hold it.

- Each node is a vector v = tanh(emb(label) + emb(width) + W mean of its tokens' embeddings).
- Its posterior p is the sum over its own hyperedges, or over those that have it as a tail. The two are equal in a
  whole chart. After pruning, the larger sum is used, capped at 1. In a tree without scores, p is 1.
- A token gets three sums of p v: over the nodes that start at it, those that end at it, and those that hold it. In
  the third sum, each node is divided by its number of tokens.
"""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import span_means, sum_at
from fairseq_syntax.model.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.model.option import option
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows

# In words; all widths from one entry up to the next share an embedding.
WIDTHS = np.array([1, 2, 3, 4, 5, 7, 10, 15, 25])


class PhraseBatch(TypedDict):
    labels: Tensor  # [batch, phrases]
    widths: Tensor  # [batch, phrases], as places in WIDTHS
    spans: Tensor  # [batch, phrases, 2], in tokens
    posteriors: Tensor  # [batch, phrases], zero for padding


def node_posteriors(record: Record) -> np.ndarray:
    """Return the probability that the sentence's tree has each node: [nodes].

    A tree with a node has one hyperedge into it and one that uses it, so either kind's posteriors sum to the node's.
    Pruning drops some of each, and a tag has none stored that leads into it, so the larger sum is the better one.
    """
    heads, tail_counts = record["edges"].T
    posteriors, nodes = np.exp(np.minimum(record["scores"], 0)), len(record["nodes"])
    as_head = np.bincount(heads, posteriors, nodes)
    as_tail = np.bincount(record["tails"], posteriors.repeat(tail_counts), nodes)
    return np.maximum(as_head, as_tail).clip(max=1)


class Phrases(Feed[PhraseBatch]):
    """Batches every node of the forest, tags included."""

    axes = dict.fromkeys(["labels", "widths", "spans", "posteriors"], "batch phrases")

    def collate(self, records: list[Record], width: int) -> PhraseBatch:
        labels, widths, spans = [], [], []
        for record in records:
            (label, start, end), tokens = record["nodes"].T, record["word_tokens"]
            labels.append(label)
            widths.append(np.searchsorted(WIDTHS, end - start, "right") - 1)
            spans.append(np.stack([tokens[start, 0], tokens[end - 1, 1]], 1))
        size = max(1, *map(len, labels))  # empty lines have no phrase
        return {
            "labels": pad_rows(labels, size),
            "widths": pad_rows(widths, size),
            "spans": pad_rows(spans, size),
            "posteriors": pad_rows([node_posteriors(record) for record in records], size, np.float32),
        }


class ForestSpans(Method[PhraseBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option("forest", "read this layer, which may hold forests or 1-best constituency trees")
        phrase_dim: int = option(128, "set the size of each phrase's vector")

    enriches_tokens = True
    default_form = "added"

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        layer = source.layer(config.syntax_layer, ["forest", "constituency"])
        self.feeds = [Phrases(layer)]
        self.labels = LabelEmbedding(layer.labels, config.phrase_dim)
        self.widths = nn.Embedding(len(WIDTHS), config.phrase_dim)
        self.from_tokens = nn.Linear(embed_dim, config.phrase_dim, bias=False)
        self.output_dim += 3 * config.phrase_dim

    def forward(self, embeddings: Tensor, lengths: Tensor, batch: PhraseBatch) -> EncoderInput:
        spans, tokens = batch["spans"], embeddings.size(1)
        contents = span_means(self.from_tokens(embeddings), spans)
        phrases = (self.labels(batch["labels"]) + self.widths(batch["widths"]) + contents).tanh()
        weighted = phrases * batch["posteriors"][..., None].to(phrases.dtype)  # [batch, phrases, phrase_dim]
        opening = sum_at(weighted, spans[..., 0], tokens)
        closing = sum_at(weighted, (spans[..., 1] - 1).clamp(min=0), tokens)
        holding = _spread(weighted, spans, tokens)
        return EncoderInput(torch.cat([embeddings, opening, closing, holding], 2), lengths)


def _spread(vectors: Tensor, spans: Tensor, tokens: int) -> Tensor:
    """Share each vector out evenly among its span's tokens: [batch, n, dim], [batch, n, 2] -> [batch, tokens, dim]."""
    # Keep a running sum of what starts and what ends. It is in at least float32, so that an ended span cancels.
    shares = vectors.to(torch.promote_types(vectors.dtype, torch.float32)) / spans.diff().clamp(min=1)
    steps = sum_at(shares, spans[..., 0], tokens) - sum_at(shares, spans[..., 1], tokens)  # EOS is in no span
    return steps.cumsum(1).to(vectors.dtype)
