"""The bidirectional Tree-GRU (Zhang et al. 2019), with one cell call per tree depth for the whole batch.

The virtual root enters as EOS with the unknown relation. If any training word has several tokens, every token gets
its word's output plus a projection of its own embedding.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import span_means
from fairseq_syntax.model.kernels.links import Links, make_links
from fairseq_syntax.model.kernels.products import Linear
from fairseq_syntax.model.kernels.tree import TreePass
from fairseq_syntax.model.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.model.option import option
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.model.parts.levels import VisitingOrder, round_size
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows, token_words, word_tokens

CANDIDATE_SIZE = 0.5  # the size of tanh's input at the start: as large as it can be while tanh is nearly linear
SHUT = -5.0  # the bias of a gate that starts below 1%


class LevelBatch(TypedDict):
    """The nodes are in the order of a `Schedule` whose groups are the left and the right children."""

    spans: Tensor  # [batch, words + 1, 2], in tokens
    words: Tensor  # [repeats, nodes]: each node's word * batch + its sentence
    relations: Tensor  # [repeats, nodes]
    upward: Links  # from each node to its parent's left or right sum
    downward: Links  # from each node to its children
    levels: list[list[int]]  # a list, so it stays on the host
    nodes: Tensor  # [batch, tokens]: the node of each token's word


class LevelSchedule(Feed[LevelBatch]):
    axes = {"spans": "batch words"} | dict.fromkeys(["words", "relations", "upward", "downward"], "rounds")

    def collate_for_graphs(self, records: list[Record], width: int) -> LevelBatch:
        return self.collate(records, width, round_size(len(records), width))

    def collate(self, records: list[Record], width: int, size: int | None = None) -> LevelBatch:
        sizes = np.array([len(record["heads"]) + 1 for record in records])  # the virtual root takes the place of EOS
        firsts = np.cumsum(sizes) - sizes
        sentence = np.repeat(np.arange(len(records)), sizes)
        word = np.arange(sizes.sum()) - firsts[sentence]
        heads, relations, depths = (
            np.insert(np.concatenate([record[name] for record in records]).astype(np.int64), np.cumsum(sizes - 1), 0)
            for name in ("heads", "relations", "depths")
        )
        is_right = (word >= heads).astype(np.int64)  # words count from 0, heads from 1
        schedule = VisitingOrder(depths, is_right, 2, size)
        placed, own, has_parent = schedule.placed, schedule.places, depths > 0
        parent = own[firsts[sentence] + (heads - 1) % sizes[sentence]]
        tables = {
            "words": placed(word * len(records) + sentence),
            "relations": placed(relations),
            "upward": make_links(placed(2 * own[:, None] + [1, 2]), placed((2 * parent + 1 + is_right) * has_parent)),
            "downward": make_links(placed((parent + 1) * has_parent)[:, None], placed(own + 1)),
        }
        scheduled: Any = schedule.batch(tables)
        return scheduled | {
            "spans": pad_rows([word_tokens(record) for record in records]),
            "nodes": pad_rows([own[first + token_words(r)] for first, r in zip(firsts, records, strict=True)], width),
        }


class BottomUp(nn.Module):
    """Computes h = zL*L + zR*R + z*g, where L and R sum the left and the right children's states."""

    def __init__(self, input_dim: int, dim: int) -> None:
        super().__init__()
        self.from_input = Linear(input_dim, 6 * dim)  # rL, rR, zL, zR, z and g
        self.to_gates = nn.Linear(2 * dim, 5 * dim, bias=False)
        self.to_candidate = nn.Linear(2 * dim, dim, bias=False)
        self.kernel = TreePass(dim, parts=2, groups=1)

    def forward(self, x: Tensor, batch: LevelBatch) -> Tensor:
        """[nodes, input_dim] -> [nodes, dim]"""
        levels = [(first, end) for first, _, end in reversed(_bounds(batch))]
        weights = self.to_gates.weight, self.to_candidate.weight
        return self.kernel(self.from_input(x), batch["upward"], levels, *weights)[0]


class TopDown(nn.Module):
    """Computes h = zp*p + z*g, where p is the parent's state.

    Left and right children have their own recurrent matrices.
    """

    def __init__(self, input_dim: int, dim: int) -> None:
        super().__init__()
        self.from_input = Linear(input_dim, 4 * dim)  # r, zp, z and g
        self.to_gates = nn.ModuleList(nn.Linear(dim, 3 * dim, bias=False) for _ in ("left", "right"))
        self.to_candidate = nn.ModuleList(nn.Linear(dim, dim, bias=False) for _ in ("left", "right"))
        self.kernel = TreePass(dim, parts=1, groups=2)

    def forward(self, x: Tensor, batch: LevelBatch) -> Tensor:
        """[nodes, input_dim] -> [nodes, dim]"""
        weights = [side.weight for side in (*self.to_gates, *self.to_candidate)]
        return self.kernel(self.from_input(x), batch["downward"], _bounds(batch), *weights)[0]


def _bounds(batch: LevelBatch) -> list[list[int]]:
    """Return each level's first node, its first right child, and the end of its nodes."""
    levels = batch["levels"] * len(batch["words"])
    edges = list(itertools.accumulate((count for level in levels for count in level), initial=0))
    return [edges[2 * depth : 2 * depth + 3] for depth in range(len(levels))]


class TreeGru(Method[LevelBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option("dependency", "read the dependency trees from this layer")
        relation_embed_dim: int = option(64, "set the size of the dependency relations' embeddings")

    enriches_tokens = True

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        layer = source.layer(config.syntax_layer, ["dependency"])
        self.feeds = [LevelSchedule(layer)]
        self.relations = LabelEmbedding(layer.labels, config.relation_embed_dim)
        self.bottom_up = BottomUp(embed_dim + config.relation_embed_dim, embed_dim)
        self.top_down = TopDown(embed_dim + config.relation_embed_dim, embed_dim)
        self.output = Linear(2 * embed_dim, embed_dim)
        self.from_token = Linear(embed_dim, embed_dim, bias=False)
        # This is a buffer, so that a checkpoint keeps the value of the data that it was trained on.
        self.has_subwords: Tensor
        self.register_buffer("has_subwords", torch.tensor(float(layer.has_subwords)))

    @torch.no_grad()
    def start_in_place_of(self, embedding_size: Tensor) -> None:
        """Start by returning each word's own embedding, through large weights and nearly shut gates.

        Adam moves every weight by about its rate, so small random maps soon give all words one large common vector.
        Large weights on the word outlast those steps, and the small states behind shut gates amplify them little.
        """
        dim, into = self.output.out_features, CANDIDATE_SIZE / embedding_size
        for tree_pass, resets in ((self.bottom_up, 2), (self.top_down, 1)):
            weight, bias = tree_pass.from_input.weight, tree_pass.from_input.bias
            nn.init.eye_(weight[-dim:]).mul_(into)  # the candidate's rows, which read the word and not yet its relation
            bias.zero_()[resets * dim : -dim] = SHUT  # between the reset gates and the candidate: zL, zR or zp, and z
        openness = 1 / (1 + math.exp(-SHUT))
        self.output.weight.copy_(torch.eye(dim).repeat(1, 2) / (2 * openness * into))
        self.output.bias.zero_()

    def forward(self, embeddings: Tensor, lengths: Tensor, batch: LevelBatch) -> EncoderInput:
        words = span_means(embeddings, batch["spans"]).transpose(0, 1).flatten(0, 1)  # [(words + 1) * batch, dim]
        relations = self.relations(batch["relations"].flatten())
        x = torch.cat([words.index_select(0, batch["words"].flatten()), relations], 1)
        nodes = self.output(torch.cat([self.bottom_up(x, batch), self.top_down(x, batch)], 1))  # [nodes, dim]
        tokens = nodes.index_select(0, batch["nodes"].flatten()).view_as(embeddings)
        return EncoderInput(tokens + self.has_subwords * self.from_token(embeddings), lengths)
