"""The bidirectional tree encoder and tree coverage of Chen, Huang, Chiang and Chen 2017."""

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.kernels.cells import gru_update
from fairseq_syntax.modules.binary_trees import BinaryBatch, BinarySchedule, as_positions, upwards
from fairseq_syntax.modules.levels import gru_of_children
from fairseq_syntax.modules.method import Coverage, EncoderInput, Method, SyntaxSource
from fairseq_syntax.modules.option import option
from fairseq_syntax.modules.scaled import ScaledLinear
from fairseq_syntax.modules.sequences import select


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
        levels, pairs = self._bottom_up(encoded.vectors, batch)
        down = self._top_down(levels[0], pairs, batch)
        refined = as_positions(torch.cat([torch.cat(levels), down], 1), batch)
        refined.for_coverage = {"children": batch["own_children"]}
        return refined

    def _bottom_up(self, states: Tensor, batch: BinaryBatch) -> tuple[list[Tensor], Tensor]:
        """Return the states of each level, and the states of each phrase's two children as [hL; hR]."""
        dim, sizes = states.size(2), [phrases for phrases, _ in batch["levels"]]
        to_gates, to_candidate = (layer.in_steps(sizes, states) for layer in (self.gates, self.candidate))
        levels, pairs = [states.new_zeros(0, dim)], []
        for depth, tokens, children in upwards(states, batch):
            pairs.append(pair := levels[-1].index_select(0, children).view(-1, 2 * dim))
            levels.append(torch.cat([gru_of_children(pair, depth, to_gates, to_candidate), tokens]))
        return levels[:0:-1], torch.cat(pairs[::-1])

    def _top_down(self, roots: Tensor, pairs: Tensor, batch: BinaryBatch) -> Tensor:
        """A child is a GRU step from its parent on its own bottom-up state, with other weights on each side."""
        dim, sizes = self.root.out_features, [phrases for phrases, _ in batch["levels"]]
        inputs = torch.cat([side(half) for side, half in zip(self.from_child, pairs.chunk(2, 1), strict=True)], 1)
        from_parent = self.from_parent.in_steps(sizes, pairs)
        levels = [self.root(roots).tanh()]
        below = batch["as_children"].split([2 * size for size in sizes])
        for depth, (own, places) in enumerate(zip(inputs.split(sizes), below, strict=True)):
            parents = levels[-1][: len(own)]
            gates, twice = (
                (own.view(-1, 3 * dim), from_parent(depth, parents).view(-1, 3 * dim)),
                parents.repeat_interleave(2, 0),
            )
            levels.append(gru_update(*gates, twice, twice)[0].index_select(0, places))
        return torch.cat(levels)
