"""The bidirectional Tree-GRU (Zhang et al. 2019), with one cell call per tree depth for the whole batch."""

import itertools
import math
from dataclasses import dataclass
from typing import TypedDict, cast

import numpy as np
import torch
from torch import Tensor, nn

from fairseq_syntax.kernels.products import Linear
from fairseq_syntax.kernels.steps import StepProducts
from fairseq_syntax.kernels.tree import Links, TreePass, make_links
from fairseq_syntax.modules.labels import LabelEmbedding
from fairseq_syntax.modules.levels import LevelMap, gru_of_children, sort_by_depth
from fairseq_syntax.modules.method import EncoderInput, Feed, Method, SyntaxSource
from fairseq_syntax.modules.option import option
from fairseq_syntax.modules.records import Record, pad_rows, token_words, word_tokens
from fairseq_syntax.modules.sequences import span_means

CANDIDATE_SIZE = 0.5  # the size of tanh's input at the start: as large as it can be while tanh is nearly linear
SHUT = -5.0  # the bias of a gate that starts below 1%


class LevelBatch(TypedDict):
    spans: Tensor  # [batch, words + 1, 2], in tokens
    words: Tensor  # [nodes]: each node's row among the whole batch's words
    relations: Tensor  # [nodes]
    parents: Tensor  # [nodes]: the parent's place in the level above
    is_right: Tensor  # [nodes]: 1 for a right child
    nodes: Tensor  # [batch, tokens]: the node of each token's word
    levels: list[list[int]]  # left and right children at each depth; a list, so it stays on the host
    upward: Links  # for the fused passes: from each node to its parent's left or right sum
    downward: Links  # for the fused passes: from each node to its children


class LevelSchedule(Feed[LevelBatch]):
    """Sorts all nodes of a batch by depth, left children first. A node's children are all on the next level."""

    def collate(self, records: list[Record], width: int) -> LevelBatch:
        spans = pad_rows([word_tokens(record) for record in records])  # the virtual root takes the place of EOS
        sizes = np.array([len(record["heads"]) + 1 for record in records])
        firsts = np.cumsum(sizes) - sizes
        sentence = np.repeat(np.arange(len(records)), sizes)
        word = np.arange(sizes.sum()) - firsts[sentence]
        heads, relations, depths = (
            np.concatenate([np.append(record[name], 0) for record in records])
            for name in ("heads", "relations", "depths")
        )
        parent = firsts[sentence] + (heads - 1) % sizes[sentence]
        is_right = (word >= heads).astype(np.int64)  # words count from 0, heads from 1
        order, rank, in_level, counts = sort_by_depth(depths, is_right)
        children = np.flatnonzero(depths)  # all but the virtual roots
        child_nodes, parent_nodes = rank[children], rank[parent[children]]
        return {
            "spans": spans,
            "words": torch.from_numpy((sentence * spans.size(1) + word)[order]),
            "relations": torch.from_numpy(relations[order]),
            "parents": torch.from_numpy(in_level[parent[order]]),
            "is_right": torch.from_numpy(is_right[order]),
            "nodes": pad_rows([rank[first + token_words(r)] for first, r in zip(firsts, records, strict=True)], width),
            "levels": counts.tolist(),
            "upward": make_links(2 * parent_nodes + is_right[children], child_nodes, len(order), parts=2),
            "downward": make_links(child_nodes, parent_nodes, len(order), parts=1),
        }


class BottomUp(nn.Module):
    """Computes h = zL*L + zR*R + z*g, where L and R sum the left and the right children's states."""

    def __init__(self, input_dim: int, dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.from_input = Linear(input_dim, 6 * dim)  # rL, rR, zL, zR, z and g
        self.to_gates = nn.Linear(2 * dim, 5 * dim, bias=False)
        self.to_candidate = nn.Linear(2 * dim, dim, bias=False)
        self.kernel = TreePass(dim, parts=2, groups=1)

    def forward(self, x: Tensor, batch: LevelBatch) -> Tensor:
        """[nodes, input_dim] -> [nodes, dim]"""
        if self.kernel.fused:
            levels = [(first, end) for first, _, end in reversed(_bounds(batch["levels"]))]
            weights = self.to_gates.weight, self.to_candidate.weight
            return self.kernel(self.from_input(x), batch["upward"], levels, *weights)[0]
        sizes = [left + right for left, right in batch["levels"]]
        slots = (2 * batch["parents"] + batch["is_right"]).split(sizes)
        gates, candidates = self.from_input(x).split([5 * self.dim, self.dim], 1)
        to_gates = StepProducts(self.to_gates.weight.T, gates, sizes)
        to_candidate = StepProducts(self.to_candidate.weight.T, candidates, sizes)
        states: list[Tensor] = []
        for depth in reversed(range(len(sizes))):
            sums = x.new_zeros(2 * sizes[depth], self.dim)
            if states:
                sums = sums.index_add(0, slots[depth + 1], states[-1].to(sums.dtype))
            states.append(gru_of_children(sums.view(-1, 2 * self.dim), depth, to_gates, to_candidate))
        return torch.cat(states[::-1])


class TopDown(nn.Module):
    """Computes h = zp*p + z*g, where p is the parent's state.

    Left and right children have their own recurrent matrices.
    """

    def __init__(self, input_dim: int, dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.from_input = Linear(input_dim, 4 * dim)  # r, zp, z and g
        self.to_gates = nn.ModuleList(nn.Linear(dim, 3 * dim, bias=False) for _ in ("left", "right"))
        self.to_candidate = nn.ModuleList(nn.Linear(dim, dim, bias=False) for _ in ("left", "right"))
        self.kernel = TreePass(dim, parts=1, groups=2)

    def forward(self, x: Tensor, batch: LevelBatch) -> Tensor:
        """[nodes, input_dim] -> [nodes, dim]"""
        if self.kernel.fused:
            weights = [side.weight for side in (*self.to_gates, *self.to_candidate)]
            return self.kernel(self.from_input(x), batch["downward"], _bounds(batch["levels"]), *weights)[0]
        sizes = [left + right for left, right in batch["levels"]]
        gates, candidates = self.from_input(x).split([3 * self.dim, self.dim], 1)
        to_gates = _by_side(self.to_gates, gates, batch["levels"])
        to_candidate = _by_side(self.to_candidate, candidates, batch["levels"])
        states: list[Tensor] = []
        for depth, parents in enumerate(batch["parents"].split(sizes)):
            parent = states[-1].index_select(0, parents) if states else x.new_zeros(len(parents), self.dim)
            reset, carry, update = to_gates(depth, parent).sigmoid().chunk(3, 1)
            states.append(carry * parent + update * to_candidate(depth, reset * parent).tanh())
        return torch.cat(states)


def _bounds(levels: list[list[int]]) -> list[list[int]]:
    """Return each level's first node, its first right child, and the end of its nodes."""
    edges = list(itertools.accumulate((count for level in levels for count in level), initial=0))
    return [edges[2 * depth : 2 * depth + 3] for depth in range(len(levels))]


def _by_side(maps: nn.ModuleList, offsets: Tensor, levels: list[list[int]]) -> LevelMap:
    """Make a map that multiplies a level's left children by one matrix, and its right children by another."""
    parts = offsets.split([count for level in levels for count in level])
    sides = [
        StepProducts(cast(nn.Linear, maps[side]).weight.T, torch.cat(parts[side::2]), [level[side] for level in levels])
        for side in range(2)
    ]
    return lambda depth, x: torch.cat(
        [side(depth, part) for side, part in zip(sides, x.split(levels[depth]), strict=True)]
    )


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
        words = span_means(embeddings, batch["spans"])  # [batch, words + 1, dim]
        x = torch.cat([words.flatten(0, 1).index_select(0, batch["words"]), self.relations(batch["relations"])], 1)
        nodes = self.output(torch.cat([self.bottom_up(x, batch), self.top_down(x, batch)], 1))  # [nodes, dim]
        tokens = nodes.index_select(0, batch["nodes"].flatten()).view_as(embeddings)
        return EncoderInput(tokens + self.has_subwords * self.from_token(embeddings), lengths)
