"""Source dependency representations (Chen et al. 2017): a convolution over a word's parent, siblings and children.

A word's unit is its parent, then up to two siblings and then up to three children on each side of it. A convolution
of width 3 runs over their embeddings, with a bias for each of the three roles. The maximum over the unit, after a
ReLU, is joined to the embedding. A word is the mean of its tokens, and EOS is the root's parent.

Unscaled, the contexts outgrow the embeddings and cost BLEU, so the small recurrent preset has a --context-scale.
"""

from bisect import bisect_left
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import select, span_means
from fairseq_syntax.model.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.model.option import option
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows, parents, token_words, word_tokens

PARENT, SIBLING, CHILD = range(3)
SIBLINGS, CHILDREN, WINDOW = 2, 3, 3  # SIBLINGS and CHILDREN count on each side of the word
LARGEST_UNIT = 1 + 2 * (SIBLINGS + CHILDREN)


def units(record: Record) -> list[list[tuple[int, int]]]:
    """List the unit of each word and then of EOS: its parent, siblings and children, each with its role."""
    heads = parents(record).tolist()
    children: list[list[int]] = [[] for _ in heads]
    for word, head in enumerate(heads[:-1]):
        children[head].append(word)
    found = []
    for word, head in enumerate(heads):
        unit = [(head, PARENT)]
        if head != word:
            at = bisect_left(children[head], word)
            unit += [(w, SIBLING) for w in children[head][max(at - SIBLINGS, 0) : at + 1 + SIBLINGS] if w != word]
        at = bisect_left(children[word], word)
        found.append(unit + [(w, CHILD) for w in children[word][max(at - CHILDREN, 0) : at + CHILDREN]])
    return found


class WindowBatch(TypedDict):
    spans: Tensor  # [batch, words + 1, 2], in tokens
    windows: Tensor  # [members, 3]: each word's row among the filters' outputs, and 0 outside the unit
    roles: Tensor  # [members]
    units: Tensor  # [batch, words + 1, LARGEST_UNIT]: each word's members, and then 0, which is no member
    token_words: Tensor  # [batch, tokens]


class Windows(Feed[WindowBatch]):
    """Makes one convolution window for each member of each unit, so that nothing is padded."""

    axes = {"spans": "batch words", "windows": "members", "roles": "members", "units": "batch words"}

    def collate(self, records: list[Record], width: int) -> WindowBatch:
        spans = pad_rows([word_tokens(record) for record in records])
        members = [
            (row, owner, place, word, role)
            for row, record in enumerate(records)
            for owner, unit in enumerate(units(record))
            for place, (word, role) in enumerate(unit)
        ]
        rows, owners, places, words, roles = np.array([(0, 0, 0, 0, PARENT), *members]).T
        words = words * len(records) + rows
        around = np.stack([np.roll(words, 1), words, np.roll(words, -1)], 1)
        inside = np.stack([roles != PARENT, np.full(len(roles), True), np.roll(roles, -1) != PARENT], 1)
        listed = np.zeros((*spans.shape[:2], LARGEST_UNIT), np.int64)
        listed[rows[1:], owners[1:], places[1:]] = np.arange(1, len(rows))
        return {
            "spans": spans,
            "windows": torch.from_numpy((around * WINDOW + np.arange(WINDOW) + 1) * inside),
            "roles": torch.from_numpy(roles.copy()),
            "units": torch.from_numpy(listed),
            "token_words": pad_rows([token_words(record) for record in records], width),
        }


class DependencyContext(Method[WindowBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option("dependency", "read the dependency trees from this layer")
        context_dim: int = option(0, "use this many filters in the convolution; 0 means the size of the embeddings")
        context_scale: float = option(
            1.0, "multiply each word's context vector by this factor", small_recurrent=0.1, added=1.0
        )

    enriches_tokens = True

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        self.feeds = [Windows(source.layer(config.syntax_layer, ["dependency"]))]
        dim = config.context_dim or embed_dim
        self.filters = nn.Linear(embed_dim, WINDOW * dim, bias=False)
        self.roles = nn.Embedding(3, dim)
        self.scale = config.context_scale
        self.output_dim += dim

    def forward(self, embeddings: Tensor, lengths: Tensor, batch: WindowBatch) -> EncoderInput:
        # Each word meets the filters once, however many units it is in.
        words = span_means(embeddings, batch["spans"]).transpose(0, 1).contiguous()  # [words + 1, batch, dim]
        taps = F.pad(self.filters(words).view(-1, self.roles.embedding_dim).to(words.dtype), (0, 0, 1, 0))
        windows = F.embedding_bag(batch["windows"], taps, mode="sum") + self.roles(batch["roles"])
        contexts = F.embedding_bag(batch["units"].flatten(0, 1), windows, mode="max", padding_idx=0)
        contexts = contexts.relu().unflatten(0, batch["units"].shape[:2])
        return EncoderInput(torch.cat([embeddings, select(contexts * self.scale, batch["token_words"])], 2), lengths)
