"""The work between a Tree-GRU level's products. Each program does a block of units of one node.

Gates and candidates stay on the tape as they were before their activations.
"""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from fairseq_syntax.model.kernels.gpu import common
from fairseq_syntax.model.kernels.gpu.common import load, tanh
from fairseq_syntax.model.kernels.links import Sums
from fairseq_syntax.model.kernels.tree import TreeTape

BLOCK_SIZE = 256  # no fewer than a program's 128 threads, so that no two of them update one number in place


def add_sums(totals: Tensor, table: Tensor, sums: Sums, first: int, end: int) -> None:
    _launch(_add_sums, first, end, table.size(1), totals, table, sums["bounds"], sums["members"])


def reset_forward(tape: TreeTape, first: int, end: int) -> None:
    _launch_on_nodes(_reset_forward, tape, first, end, tape.reset_inputs)


def state_forward(tape: TreeTape, first: int, end: int) -> None:
    _launch_on_nodes(_state_forward, tape, first, end, tape.candidates, tape.states)


def state_backward(tape: TreeTape, to: TreeTape, first: int, end: int) -> None:
    _launch_on_nodes(_state_backward, tape, first, end, tape.candidates, to.states, to.inputs, to.gates, to.candidates)


def reset_backward(tape: TreeTape, to: TreeTape, first: int, end: int) -> None:
    _launch_on_nodes(_reset_backward, tape, first, end, to.reset_inputs, to.inputs, to.gates)


def _launch_on_nodes(program: Any, tape: TreeTape, first: int, end: int, *tables: Tensor) -> None:
    dim = tape.states.size(1)
    _launch(program, first, end, dim, tape.inputs, tape.gates, *tables, PARTS=tape.inputs.size(1) // dim)


def _launch(program: Any, first: int, end: int, dim: int, *tables: Tensor, **constants: int) -> None:
    grid = (end - first, -(-dim // BLOCK_SIZE))
    common.launch(program, grid, *tables, first, DIM=dim, BLOCK=BLOCK_SIZE, **constants)


@triton.jit
def _own_work(first: int, DIM: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    """Return this program's row, its units, and a mask of the units that exist."""
    units = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    return first + tl.program_id(0).to(tl.int64), units, units < DIM


@triton.jit(do_not_specialize=["first"])
def _add_sums(
    totals: tl.tensor,
    table: tl.tensor,
    bounds: tl.tensor,
    members: tl.tensor,
    first: int,
    DIM: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row, units, inside = _own_work(first, DIM, BLOCK)
    total = load(totals + row * DIM + units, inside)
    for index in range(tl.load(bounds + 2 * row), tl.load(bounds + 2 * row + 1)):
        total += load(table + tl.load(members + index) * DIM + units, inside)
    tl.store(totals + row * DIM + units, total, mask=inside)


@triton.jit(do_not_specialize=["first"])
def _reset_forward(
    inputs: tl.tensor,
    gates: tl.tensor,
    reset_inputs: tl.tensor,
    first: int,
    DIM: tl.constexpr,
    BLOCK: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    node, units, inside = _own_work(first, DIM, BLOCK)
    gates += node * (2 * PARTS + 1) * DIM + units
    for part in tl.static_range(PARTS):
        places = (node * PARTS + part) * DIM + units
        reset = tl.sigmoid(load(gates + part * DIM, inside))
        tl.store(reset_inputs + places, reset * load(inputs + places, inside), mask=inside)


@triton.jit(do_not_specialize=["first"])
def _state_forward(
    inputs: tl.tensor,
    gates: tl.tensor,
    candidates: tl.tensor,
    states: tl.tensor,
    first: int,
    DIM: tl.constexpr,
    BLOCK: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    node, units, inside = _own_work(first, DIM, BLOCK)
    gates += node * (2 * PARTS + 1) * DIM + units
    state = tl.sigmoid(load(gates + 2 * PARTS * DIM, inside)) * tanh(load(candidates + node * DIM + units, inside))
    for part in tl.static_range(PARTS):
        carry = tl.sigmoid(load(gates + (PARTS + part) * DIM, inside))
        state += carry * load(inputs + (node * PARTS + part) * DIM + units, inside)
    tl.store(states + node * DIM + units, state, mask=inside)


@triton.jit(do_not_specialize=["first"])
def _state_backward(
    inputs: tl.tensor,
    gates: tl.tensor,
    candidates: tl.tensor,
    to_states: tl.tensor,
    to_inputs: tl.tensor,
    to_gates: tl.tensor,
    to_candidates: tl.tensor,
    first: int,
    DIM: tl.constexpr,
    BLOCK: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    node, units, inside = _own_work(first, DIM, BLOCK)
    gates += node * (2 * PARTS + 1) * DIM + units
    to_gates += node * (2 * PARTS + 1) * DIM + units
    to_state = load(to_states + node * DIM + units, inside)
    update = tl.sigmoid(load(gates + 2 * PARTS * DIM, inside))
    candidate = tanh(load(candidates + node * DIM + units, inside))
    tl.store(to_gates + 2 * PARTS * DIM, to_state * candidate * update * (1 - update), mask=inside)
    tl.store(to_candidates + node * DIM + units, to_state * update * (1 - candidate * candidate), mask=inside)
    for part in tl.static_range(PARTS):
        places = (node * PARTS + part) * DIM + units
        carry = tl.sigmoid(load(gates + (PARTS + part) * DIM, inside))
        to_carry = to_state * load(inputs + places, inside) * carry * (1 - carry)
        tl.store(to_gates + (PARTS + part) * DIM, to_carry, mask=inside)
        tl.store(to_inputs + places, to_state * carry, mask=inside)


@triton.jit(do_not_specialize=["first"])
def _reset_backward(
    inputs: tl.tensor,
    gates: tl.tensor,
    to_reset_inputs: tl.tensor,
    to_inputs: tl.tensor,
    to_gates: tl.tensor,
    first: int,
    DIM: tl.constexpr,
    BLOCK: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    node, units, inside = _own_work(first, DIM, BLOCK)
    gates += node * (2 * PARTS + 1) * DIM + units
    to_gates += node * (2 * PARTS + 1) * DIM + units
    for part in tl.static_range(PARTS):
        places = (node * PARTS + part) * DIM + units
        reset, to_product = tl.sigmoid(load(gates + part * DIM, inside)), load(to_reset_inputs + places, inside)
        tl.store(to_gates + part * DIM, to_product * load(inputs + places, inside) * reset * (1 - reset), mask=inside)
        tl.store(to_inputs + places, load(to_inputs + places, inside) + to_product * reset, mask=inside)
