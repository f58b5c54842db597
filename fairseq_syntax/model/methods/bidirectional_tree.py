"""The bidirectional tree encoder and tree coverage of Chen, Huang, Chiang and Chen 2017.

The decoder attends to [up; down] of the tokens and the phrases.

- Bottom-up, h = zL*hL + zR*hR + z*tanh(U [rL*hL; rR*hR] + b), with five gates that are affine in [hL; hR].
- Top-down is half as wide, and a root is tanh(W up + b). A child is one GRU step from its parent on its own `up`,
  with other weights on each side.
- Coverage gives each node a vector C, at first zero. The logit on the node gains s' V C, where s is the decoder's
  state. After each step, a GRU updates C from the node's state, s, its attention, and its children's C and attention.

The gates do not sum to one, so the states can grow with each level until the decoder ignores the phrases.
--tree-scale prevents that.
"""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import select
from fairseq_syntax.model.kernels.cells import gru_update
from fairseq_syntax.model.kernels.table import NodeTable
from fairseq_syntax.model.kernels.tree import tree_gru_step
from fairseq_syntax.model.method import Coverage, EncoderInput, Method, SyntaxSource
from fairseq_syntax.model.option import option
from fairseq_syntax.model.parts.binary_trees import (
    BinaryBatch,
    BinarySchedule,
    Level,
    as_positions,
    levels_of,
    token_rows,
)
from fairseq_syntax.model.parts.scaled import ScaledLinear


class TreeCoverage(Coverage):
    """After each step, C_k = GRU([h_k; s; a_k; C_left; a_left; C_right; a_right], C_k).

    The logit on k gains s' V C_k.
    """

    def __init__(self, state_dim: int, query_dim: int, dim: int) -> None:
        super().__init__()
        self.dim = dim
        self.from_state = nn.Linear(state_dim, 3 * dim)
        self.from_query = nn.Linear(query_dim, 3 * dim, bias=False)
        self.from_attention = nn.Linear(1 + 2 * (dim + 1), 3 * dim, bias=False)
        self.from_coverage = nn.Linear(dim, 3 * dim)
        self.to_query = nn.Linear(query_dim, dim, bias=False)

    def start(self, memory: dict[str, Tensor], state: dict[str, Tensor]) -> None:
        state["coverage_input"] = self.from_state(memory["values"])  # [batch, positions, 3 * dim]
        state["coverage"] = torch.zeros_like(state["coverage_input"][..., : self.dim])

    def logits(self, query: Tensor, state: dict[str, Tensor]) -> Tensor:
        return self.to_query(query)[:, None] @ state["coverage"].mT

    def update(self, query: Tensor, attention: Tensor, memory: dict[str, Tensor], state: dict[str, Tensor]) -> None:
        coverage, attention = state["coverage"], attention.mT  # [batch, positions, dim] and [batch, positions, 1]
        seen = F.pad(torch.cat([coverage, attention], 2), (0, 0, 1, 0))  # row 0 stands for no child
        children = select(seen, memory["children"].flatten(1)).view(*attention.shape[:2], -1)
        inputs = (
            state["coverage_input"]
            + self.from_query(query)[:, None]
            + self.from_attention(torch.cat([attention, children], 2))
        )
        gates = inputs.flatten(0, 1), self.from_coverage(coverage).flatten(0, 1)
        state["coverage"] = gru_update(*gates, coverage.flatten(0, 1), coverage)[0].view_as(coverage)


class BidirectionalTree(Method[BinaryBatch]):
    @dataclass
    class Config:
        syntax_layer: str = option(
            "constituency", "read the trees from this layer, which may hold constituency or dependency trees"
        )
        tree_scale: float = option(
            0.1, "multiply the tree's gates and maps by this factor, which keeps its states from growing", added=1.0
        )
        top_down_dim: int = option(
            0, "set the size of the top-down states; 0 means half the size of the encoder's states"
        )
        tree_coverage: bool = option(
            False, "let the attention remember how much of each node and its children it has covered"
        )
        coverage_dim: int = option(50, "set the size of each node's coverage vector, for --tree-coverage")

    keeps_embeddings = True

    def __init__(self, config: Config, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        self.feeds = [BinarySchedule(source.layer(config.syntax_layer, ["constituency", "dependency"]))]
        down_dim = config.top_down_dim or state_dim // 2
        self.state_dim, self.coverage_dim = state_dim + down_dim, config.coverage_dim * config.tree_coverage
        linear = partial(ScaledLinear, scale=config.tree_scale)
        self.gates = linear(2 * state_dim, 5 * state_dim)  # rL, rR, zL, zR and z
        self.candidate = linear(2 * state_dim, state_dim)
        self.root = linear(state_dim, down_dim)
        self.from_child = nn.ModuleList(linear(state_dim, 3 * down_dim) for _ in ("left", "right"))
        self.from_parent = linear(down_dim, 2 * 3 * down_dim)  # for the left child, then the right

    def make_coverage(self, query_dim: int) -> Coverage | None:
        return TreeCoverage(self.state_dim, query_dim, self.coverage_dim) if self.coverage_dim else None

    def refine(self, encoded: EncoderInput, batch: BinaryBatch) -> EncoderInput:
        levels, up = levels_of(batch), NodeTable(token_rows(encoded, batch))
        pairs = self._bottom_up(up, levels, encoded.vectors)
        roots = batch["roots"].flatten()
        down = NodeTable(pairs.new_zeros(1 + batch["spans"].shape[:2].numel(), self.root.out_features))
        down.add(roots, self.root(up.read(roots)).tanh())
        self._top_down(down, levels, pairs)
        refined = as_positions(torch.cat([up.finished(), down.finished()], 1), batch)
        refined.for_coverage = {"children": batch["own_children"]}
        return refined

    def _bottom_up(self, table: NodeTable, levels: list[Level], tokens: Tensor) -> Tensor:
        """Add the phrases' states to the table, and return the states of each phrase's two children as [hL; hR]."""
        sizes, pairs = [len(level.phrases) for level in levels], []
        maps = [layer.in_steps(sizes, tokens) for layer in (self.gates, self.candidate)]
        for index, (phrases, children) in reversed(list(enumerate(levels))):
            pairs.append(table.read(children).view(-1, 2 * tokens.size(2)))
            table.add(phrases, tree_gru_step(pairs[-1], 2, *(partial(each, index) for each in maps)))
        return torch.cat(pairs[::-1])

    def _top_down(self, table: NodeTable, levels: list[Level], pairs: Tensor) -> None:
        """A child is a GRU step from its parent on its own bottom-up state, with other weights on each side."""
        dim, sizes = self.root.out_features, [len(level.phrases) for level in levels]
        inputs = torch.cat([side(half) for side, half in zip(self.from_child, pairs.chunk(2, 1), strict=True)], 1)
        from_parent = self.from_parent.in_steps(sizes, pairs)
        for index, (own, (phrases, children)) in enumerate(zip(inputs.split(sizes), levels, strict=True)):
            parents = table.read(phrases).to(own.dtype)
            twice = parents.repeat_interleave(2, 0)
            gates = own.view(-1, 3 * dim), from_parent(index, parents).view(-1, 3 * dim)
            table.add(children, gru_update(*gates, twice, twice)[0])
