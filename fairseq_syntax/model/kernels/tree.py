"""One pass of the Tree-GRU over all levels, in plain torch and as one autograd node.

A node's inputs are one or two sums of other nodes' states: its parent, or its left and its right children.
For two parts, its gates are r1, r2, z1, z2, z and the candidate g, and h = z1*x1 + z2*x2 + z*tanh(g + U[r1*x1; r2*x2]).
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from fairseq_syntax.model.kernels.base import Kernel, Setting, contiguous_copy, triton_programs
from fairseq_syntax.model.kernels.links import Links, make_links
from fairseq_syntax.model.kernels.products import Product
from fairseq_syntax.model.kernels.steps import StepProducts
from fairseq_syntax.model.kernels.table import NodeTable

Level = Sequence[int]  # the bounds of its nodes' groups, which each have their own matrices: [first, ..., end]


def tree_gru_step(inputs: Tensor, parts: int, to_gates: Product, to_candidate: Product) -> Tensor:
    """Compute a level's states from its inputs: [nodes, parts * dim] -> [nodes, dim]."""
    width, dim = inputs.size(1), inputs.size(1) // parts
    reset, carry, update = to_gates(inputs).sigmoid().split([width, width, dim], 1)
    carried = carry * inputs
    carried = carried.view(-1, parts, dim).sum(1) if parts > 1 else carried
    return torch.addcmul(carried, update, to_candidate(reset * inputs).tanh())


class TreeTape(NamedTuple):
    """What a fused pass writes, or the gradients of that. Each is contiguous."""

    inputs: Tensor  # [nodes, parts * dim]
    gates: Tensor  # [nodes, (2 * parts + 1) * dim]
    reset_inputs: Tensor  # [nodes, parts * dim]
    candidates: Tensor  # [nodes, dim]
    states: Tensor  # [nodes, dim]


class TreePass(Kernel):
    """Returns the states [nodes, dim].

    `known` is the gates' part that needs no other node: [nodes, (2 * parts + 2) * dim].
    `levels` come in the order of the pass. `weights` are each group's for the gates, then each group's U.
    """

    name = "Tree-GRU"

    def __init__(self, dim: int, parts: int, groups: int) -> None:
        super().__init__(dim, parts, groups)
        self.dim, self.parts, self.groups = dim, parts, groups

    def reference(  # type: ignore[override]
        self, known: Tensor, links: Links, levels: Sequence[Level], *weights: Tensor
    ) -> tuple[Tensor]:
        in_place = sorted(range(len(levels)), key=lambda index: levels[index][0])
        stored = [levels[index] for index in in_place]
        gates, candidates = known.split([known.size(1) - self.dim, self.dim], 1)
        to_gates = _LevelProducts(weights[: self.groups], gates, stored)
        to_candidate = _LevelProducts(weights[self.groups :], candidates, stored)
        table = NodeTable(known.new_zeros(1 + len(known) * self.parts, self.dim))
        reads, writes, states = links["reads"].flatten(), links["writes"].flatten(), {}
        for place in np.argsort(in_place).tolist():
            first, *_, end = stored[place]
            inputs = table.read(reads[first * self.parts : end * self.parts]).view(-1, self.parts * self.dim)
            states[place] = tree_gru_step(inputs, self.parts, partial(to_gates, place), partial(to_candidate, place))
            table.add(writes[first:end], states[place])
        return (torch.cat([states[place] for place in sorted(states)]),)

    def fused_form(  # type: ignore[override]
        self, known: Tensor, links: Links, levels: Sequence[Level], *weights: Tensor
    ) -> tuple[Tensor]:
        with torch.autocast(known.device.type, enabled=False):
            return (_Pass.apply(links, levels, known, *(weight.to(known.dtype) for weight in weights)),)

    def example(self, setting: Setting) -> tuple[Any, ...]:
        """Make seven nodes in three levels. Some inputs have several terms or none, and some states several uses."""
        writes = np.array([1, 1, 2, 3, 4, 0, 0])
        reads = np.array([[0, 0], [0, 0], [0, 0], [1, 0], [2, 0], [3, 4], [3, 0]])[:, : self.parts]
        links = tree_map(lambda array: torch.from_numpy(array).to(setting.device), make_links(reads, writes))
        levels = [[0, 3], [3, 5], [5, 7]] if self.groups == 1 else [[0, 0, 3], [3, 4, 5], [5, 6, 7]]
        width = self.parts * self.dim
        heights = [2 * width + self.dim] * self.groups + [self.dim] * self.groups
        weights = [setting.random(height, width, scale=width**-0.5) for height in heights]
        return setting.random(7, 2 * (width + self.dim)), links, levels, *weights


class _LevelProducts:
    """Multiplies each group of a level's nodes by its own weight, and adds their rows of `offsets`."""

    def __init__(self, weights: Sequence[Tensor], offsets: Tensor, levels: Sequence[Level]) -> None:
        self.sizes = np.diff(levels).tolist()  # [level][group]
        parts = offsets.split([size for level in self.sizes for size in level])
        self.groups = [
            StepProducts(
                weight.T,
                offsets if len(weights) == 1 else torch.cat(parts[group :: len(weights)]),
                [level[group] for level in self.sizes],
            )
            for group, weight in enumerate(weights)
        ]

    def __call__(self, level: int, x: Tensor) -> Tensor:
        if len(self.groups) == 1:
            return self.groups[0](level, x)
        return torch.cat([own(level, part) for own, part in zip(self.groups, x.split(self.sizes[level]), strict=True)])


def _groups(level: Level) -> Iterator[tuple[int, slice]]:
    """Yield the number and the nodes of each group that has any nodes."""
    for group, (first, end) in enumerate(itertools.pairwise(level)):
        if first < end:
            yield group, slice(first, end)


def _add_products(totals: Tensor, x: Tensor, matrices: Sequence[Tensor], level: Level) -> None:
    for group, nodes in _groups(level):
        totals[nodes].addmm_(x[nodes], matrices[group])


class _Pass(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, links: Links, levels: Sequence[Level], known: Tensor, *weights: Tensor) -> Tensor:
        (dim, width), groups = weights[-1].shape, len(weights) // 2
        gates, candidates = map(contiguous_copy, known.split([2 * width + dim, dim], 1))
        inputs = known.new_zeros(len(known), width)
        tape = TreeTape(inputs, gates, torch.zeros_like(inputs), candidates, torch.empty_like(candidates))
        steps, matrices = triton_programs("tree"), [weight.T for weight in weights]
        for index, level in enumerate(levels):
            first, end, parts = level[0], level[-1], width // dim
            if index:  # the first level's inputs are zero
                steps.add_sums(inputs.view(-1, dim), tape.states, links["forward"], first * parts, end * parts)
                _add_products(gates, inputs, matrices[:groups], level)
            steps.reset_forward(tape, first, end)
            if index:
                _add_products(candidates, tape.reset_inputs, matrices[groups:], level)
            steps.state_forward(tape, first, end)
        ctx.links, ctx.levels = links, levels
        ctx.save_for_backward(*tape, *weights)
        return tape.states

    @staticmethod
    def backward(ctx: Any, from_above: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        tape, weights = TreeTape(*saved[: len(TreeTape._fields)]), saved[len(TreeTape._fields) :]
        dim, groups = tape.states.size(1), len(weights) // 2
        to = TreeTape(
            inputs=torch.empty_like(tape.inputs),
            gates=torch.empty_like(tape.gates),
            reset_inputs=torch.zeros_like(tape.reset_inputs),
            candidates=torch.empty_like(tape.candidates),
            states=contiguous_copy(from_above),
        )
        steps = triton_programs("tree")
        for index, level in reversed(list(enumerate(ctx.levels))):
            first, end = level[0], level[-1]
            if index < len(ctx.levels) - 1:  # nothing reads the last level
                steps.add_sums(to.states, to.inputs.view(-1, dim), ctx.links["backward"], first, end)
            steps.state_backward(tape, to, first, end)
            if index:
                _add_products(to.reset_inputs, to.candidates, weights[groups:], level)
            steps.reset_backward(tape, to, first, end)
            if index:
                _add_products(to.inputs, to.gates, weights[:groups], level)
        to_weights = [
            _of_group(gradients, ctx.levels, group).T @ _of_group(x, ctx.levels, group)
            for gradients, x in ((to.gates, tape.inputs), (to.candidates, tape.reset_inputs))
            for group in range(groups)
        ]
        return None, None, torch.cat([to.gates, to.candidates], 1), *to_weights


def _of_group(table: Tensor, levels: Sequence[Level], group: int) -> Tensor:
    """Return the rows of one group's nodes on all levels."""
    if len(levels[0]) == 2:
        return table
    return torch.cat([table[level[group] : level[group + 1]] for level in levels])
