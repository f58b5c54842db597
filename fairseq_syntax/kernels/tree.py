"""One pass of the Tree-GRU over all levels, as one autograd node.

A node's inputs are one or two sums of other nodes' states: its parent, or its left and its right children.
For two parts, its gates are r1, r2, z1, z2, z and the candidate g, and h = z1*x1 + z2*x2 + z*tanh(g + U[r1*x1; r2*x2]).
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_syntax.kernels.base import Kernel, Setting, contiguous_copy, triton_programs
from fairseq_syntax.kernels.products import linear

aten = torch.ops.aten
Level = Sequence[int]  # the bounds of its nodes' groups, which each have their own matrices: [first, ..., end]


class Sums(TypedDict):
    """Row i is the sum of the rows `members[starts[i]:starts[i + 1]]` of a table."""

    starts: Tensor  # [rows + 1]
    members: Tensor


class Links(TypedDict):
    forward: Sums  # from the nodes' states to the parts of their inputs, of which node n has the rows n * parts + k
    backward: Sums  # the reverse, for the gradients


def make_links(inputs: np.ndarray, states: np.ndarray, nodes: int, parts: int) -> Links:
    """Make the links that add the state of the node `states[i]` to the input row `inputs[i]`, in the data loader."""

    def sums(rows: np.ndarray, members: np.ndarray, count: int) -> Sums:
        starts = np.append(0, np.bincount(rows, minlength=count).cumsum())
        return {"starts": torch.from_numpy(starts), "members": torch.from_numpy(members[rows.argsort(kind="stable")])}

    return {"forward": sums(inputs, states, nodes * parts), "backward": sums(states, inputs, nodes)}


class Tape(NamedTuple):
    """What a pass writes, or the gradients of that. Each is contiguous."""

    inputs: Tensor  # [nodes, parts * dim]
    gates: Tensor  # [nodes, (2 * parts + 1) * dim]
    reset_inputs: Tensor  # [nodes, parts * dim]
    candidates: Tensor  # [nodes, dim]
    states: Tensor  # [nodes, dim]


class TreePass(Kernel):
    name = "Tree-GRU"

    def __init__(self, dim: int, parts: int, groups: int) -> None:
        super().__init__(dim, parts, groups)
        self.dim, self.parts, self.groups = dim, parts, groups

    def forward(self, known: Tensor, links: Links, levels: Sequence[Level], *weights: Tensor) -> tuple[Tensor]:
        """Return the states [nodes, dim].

        `known` is the gates' part that needs no other node: [nodes, (2 * parts + 2) * dim].
        `levels` come in the order of the pass. `weights` are each group's for the gates, then each group's U.
        """
        with torch.autocast(known.device.type, enabled=False):
            return (_Pass.apply(links, levels, known, *(weight.to(known.dtype) for weight in weights)),)

    def reference(  # type: ignore[override]
        self, known: Tensor, links: Links, levels: Sequence[Level], *weights: Tensor
    ) -> tuple[Tensor]:
        starts, members = links["forward"]["starts"].tolist(), links["forward"]["members"].tolist()
        states: dict[int, Tensor] = {}
        for level in levels:
            for group, nodes in _groups(level):
                for node in range(nodes.start, nodes.stop):
                    rows, zero = range(node * self.parts, (node + 1) * self.parts), known.new_zeros(self.dim)
                    x = torch.stack([sum((states[n] for n in members[starts[r] : starts[r + 1]]), zero) for r in rows])
                    gates = (known[node, : -self.dim] + weights[group] @ x.flatten()).sigmoid().view(-1, self.dim)
                    reset, carry, update = gates.split([self.parts, self.parts, 1])
                    candidate = known[node, -self.dim :] + weights[self.groups + group] @ (reset * x).flatten()
                    states[node] = (carry * x).sum(0) + update[0] * candidate.tanh()
        return (torch.stack([states[node] for node in range(len(known))]),)

    def example(self, setting: Setting) -> tuple[Any, ...]:
        """Make seven nodes in three levels. Some inputs have several terms or none, and some states several uses."""
        readers, states = np.array([3, 3, 3, 4, 5, 6, 6]), np.array([0, 1, 2, 0, 3, 3, 4])
        inputs = readers * self.parts + np.arange(len(readers)) % self.parts
        links = {
            direction: {name: tensor.to(setting.device) for name, tensor in sums.items()}  # type: ignore[attr-defined]
            for direction, sums in make_links(inputs, states, 7, self.parts).items()
        }
        levels = [[0, 3], [3, 5], [5, 7]] if self.groups == 1 else [[0, 0, 3], [3, 4, 5], [5, 6, 7]]
        width = self.parts * self.dim
        heights = [2 * width + self.dim] * self.groups + [self.dim] * self.groups
        weights = [setting.random(height, width, scale=width**-0.5) for height in heights]
        return setting.random(7, 2 * (width + self.dim)), links, levels, *weights


def _groups(level: Level) -> Iterator[tuple[int, slice]]:
    """Yield the number and the nodes of each group that has any nodes."""
    for group, (first, end) in enumerate(zip(level, level[1:], strict=False)):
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
        tape = Tape(inputs, gates, torch.zeros_like(inputs), candidates, torch.empty_like(candidates))
        steps, matrices = triton_programs("tree", known) or OnCpu, [weight.T for weight in weights]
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
        tape, weights = Tape(*saved[: len(Tape._fields)]), saved[len(Tape._fields) :]
        dim, groups = tape.states.size(1), len(weights) // 2
        to = Tape(
            inputs=torch.empty_like(tape.inputs),
            gates=torch.empty_like(tape.gates),
            reset_inputs=torch.zeros_like(tape.reset_inputs),
            candidates=torch.empty_like(tape.candidates),
            states=contiguous_copy(from_above),
        )
        steps = triton_programs("tree", from_above) or OnCpu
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
            linear(_of_group(gradients, ctx.levels, group).T, _of_group(x, ctx.levels, group).T)
            for gradients, x in ((to.gates, tape.inputs), (to.candidates, tape.reset_inputs))
            for group in range(groups)
        ]
        return None, None, torch.cat([to.gates, to.candidates], 1), *to_weights


def _of_group(table: Tensor, levels: Sequence[Level], group: int) -> Tensor:
    """Return the rows of one group's nodes on all levels."""
    if len(levels[0]) == 2:
        return table
    return torch.cat([table[level[group] : level[group + 1]] for level in levels])


class OnCpu:
    """The work between a level's products, on the nodes from `first` to `end`. Activations are stored in place."""

    @staticmethod
    def add_sums(totals: Tensor, table: Tensor, sums: Sums, first: int, end: int) -> None:
        starts = sums["starts"][first : end + 1]
        members = sums["members"][int(starts[0]) : int(starts[-1])]
        totals[first:end] += F.embedding_bag(members, table, starts[:-1] - starts[0], mode="sum")

    @staticmethod
    def reset_forward(tape: Tape, first: int, end: int) -> None:
        reset = tape.gates[first:end].sigmoid_()[:, : tape.inputs.size(1)]
        torch.mul(reset, tape.inputs[first:end], out=tape.reset_inputs[first:end])

    @staticmethod
    def state_forward(tape: Tape, first: int, end: int) -> None:
        dim = tape.states.size(1)
        inputs, gates = tape.inputs[first:end].split(dim, 1), tape.gates[first:end].split(dim, 1)
        states = torch.mul(gates[-1], tape.candidates[first:end].tanh_(), out=tape.states[first:end])
        for carry, part in zip(gates[len(inputs) : -1], inputs, strict=True):
            states.addcmul_(carry, part)

    @staticmethod
    def state_backward(tape: Tape, to: Tape, first: int, end: int) -> None:
        """Leave the gates' gradients as those of their activations. `reset_backward` takes all through the sigmoid."""
        dim = tape.states.size(1)
        inputs, gates, to_inputs, to_gates = (
            table[first:end].unflatten(1, (-1, dim)) for table in (tape.inputs, tape.gates, to.inputs, to.gates)
        )
        parts, to_states, candidates = inputs.size(1), to.states[first:end], tape.candidates[first:end]
        torch.mul(to_states[:, None], inputs, out=to_gates[:, parts:-1])
        torch.mul(to_states[:, None], gates[:, parts:-1], out=to_inputs)
        torch.mul(to_states, candidates, out=to_gates[:, -1])
        aten.tanh_backward(to_states * gates[:, -1], candidates, grad_input=to.candidates[first:end])

    @staticmethod
    def reset_backward(tape: Tape, to: Tape, first: int, end: int) -> None:
        gates, to_gates, width = tape.gates[first:end], to.gates[first:end], tape.inputs.size(1)
        torch.mul(to.reset_inputs[first:end], tape.inputs[first:end], out=to_gates[:, :width])
        to.inputs[first:end].addcmul_(to.reset_inputs[first:end], gates[:, :width])
        aten.sigmoid_backward(to_gates, gates, grad_input=to_gates)
