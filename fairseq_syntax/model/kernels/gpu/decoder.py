"""A step of the recurrent decoder. Each program does one sentence's cell and attention, a few positions at a time."""

import triton
import triton.language as tl

from fairseq_syntax.model.kernels.decoder import DecoderTape, Gradients
from fairseq_syntax.model.kernels.gpu import common
from fairseq_syntax.model.kernels.gpu.common import load, tanh

TILE_NUMBERS = 16_384  # how many numbers of keys or values a program holds at once: 64 for each of its 256 threads
VARYING = ["step", "batch", "positions"]


def step_forward(tape: DecoderTape, step: int, is_lstm: bool) -> None:
    """Run one step's cell and attention. The gates stay on the tape as they were before their activations."""
    batch, positions, _ = tape.keys.shape
    common.launch(_forward, (batch,), *tape, step, batch, positions, **_constants(tape, is_lstm))


def step_backward(tape: DecoderTape, to: Gradients, step: int, is_lstm: bool) -> None:
    batch, positions, _ = tape.keys.shape
    saved = tape.keys, tape.values, tape.gates, tape.carried, tape.cells
    common.launch(_backward, (batch,), *saved, *to, step, batch, positions, **_constants(tape, is_lstm))


def _constants(tape: DecoderTape, is_lstm: bool) -> dict[str, int]:
    dim, context_dim = tape.keys.size(2), tape.values.size(2)
    block, context_block = (1 << (size - 1).bit_length() for size in (dim, context_dim))  # the next powers of two
    tile = min(max(TILE_NUMBERS // max(block, context_block), 1), 16)
    sizes = {"DIM": dim, "CONTEXT_DIM": context_dim, "BLOCK": block, "CONTEXT_BLOCK": context_block, "TILE": tile}
    return sizes | {"IS_LSTM": is_lstm, "num_warps": 8}


@triton.jit(do_not_specialize=VARYING)
def _forward(
    keys: tl.tensor,
    values: tl.tensor,
    bias: tl.tensor,
    gates: tl.tensor,
    carried: tl.tensor,
    cells: tl.tensor,
    logits: tl.tensor,
    step: int,
    batch: int,
    positions: int,
    DIM: tl.constexpr,
    CONTEXT_DIM: tl.constexpr,
    BLOCK: tl.constexpr,
    CONTEXT_BLOCK: tl.constexpr,
    TILE: tl.constexpr,
    IS_LSTM: tl.constexpr,
) -> None:
    sentence = tl.program_id(0).to(tl.int64)
    row = step * batch + sentence
    next_row = row + batch
    units, context_units = tl.arange(0, BLOCK), tl.arange(0, CONTEXT_BLOCK)
    inside, context_inside = units < DIM, context_units < CONTEXT_DIM

    gates += row * 4 * DIM + units
    if IS_LSTM:
        write, keep = tl.sigmoid(load(gates, inside)), tl.sigmoid(load(gates + DIM, inside))
        cell = keep * load(cells + row * DIM + units, inside) + write * tanh(load(gates + 2 * DIM, inside))
        tl.store(cells + next_row * DIM + units, cell, mask=inside)
        hidden = tl.sigmoid(load(gates + 3 * DIM, inside)) * tanh(cell)
    else:
        reset, carry = tl.sigmoid(load(gates, inside)), tl.sigmoid(load(gates + DIM, inside))
        candidate = tanh(load(gates + 2 * DIM, inside) + reset * load(gates + 3 * DIM, inside))
        hidden = candidate + carry * (load(carried + row * (DIM + CONTEXT_DIM) + units, inside) - candidate)
    tl.store(carried + next_row * (DIM + CONTEXT_DIM) + units, hidden, mask=inside)

    # A running softmax: the sums so far are scaled down whenever a larger logit turns up.
    largest, total = tl.full([], -1e30, tl.float32), tl.full([], 0.0, tl.float32)
    context = tl.zeros([CONTEXT_BLOCK], tl.float32)
    for start in range(0, positions, TILE):
        places = start + tl.arange(0, TILE)
        present, memory_rows = places < positions, sentence * positions + places
        tile_keys = load(keys + memory_rows[:, None] * DIM + units[None, :], present[:, None] & inside[None, :])
        tile_bias = tl.load(bias + memory_rows, mask=present, other=float("-inf")).to(tl.float32)
        tile_logits = tl.sum(tile_keys * hidden[None, :], 1) + tile_bias
        tl.store(logits + row * positions + places, tile_logits, mask=present)
        new_largest = tl.maximum(largest, tl.max(tile_logits, 0))
        shrink, weights = tl.exp(largest - new_largest), tl.exp(tile_logits - new_largest)
        value_places = memory_rows[:, None] * CONTEXT_DIM + context_units[None, :]
        tile_values = load(values + value_places, present[:, None] & context_inside[None, :])
        context = context * shrink + tl.sum(weights[:, None] * tile_values, 0)
        largest, total = new_largest, total * shrink + tl.sum(weights, 0)
    tl.store(carried + next_row * (DIM + CONTEXT_DIM) + DIM + context_units, context / total, mask=context_inside)


@triton.jit(do_not_specialize=VARYING)
def _backward(
    keys: tl.tensor,
    values: tl.tensor,
    gates: tl.tensor,
    carried: tl.tensor,
    cells: tl.tensor,
    attention: tl.tensor,
    to_gates: tl.tensor,
    to_carried: tl.tensor,
    to_cells: tl.tensor,
    to_logits: tl.tensor,
    step: int,
    batch: int,
    positions: int,
    DIM: tl.constexpr,
    CONTEXT_DIM: tl.constexpr,
    BLOCK: tl.constexpr,
    CONTEXT_BLOCK: tl.constexpr,
    TILE: tl.constexpr,
    IS_LSTM: tl.constexpr,
) -> None:
    sentence = tl.program_id(0).to(tl.int64)
    row = step * batch + sentence
    next_row = row + batch
    units, context_units = tl.arange(0, BLOCK), tl.arange(0, CONTEXT_BLOCK)
    inside, context_inside = units < DIM, context_units < CONTEXT_DIM

    context_places = next_row * (DIM + CONTEXT_DIM) + DIM + context_units
    to_context = load(to_carried + context_places, context_inside)
    # The softmax subtracts the mean of its weights' gradients, and the context is that same mean of the values.
    mean = tl.sum(to_context * load(carried + context_places, context_inside), 0)
    to_hidden = load(to_carried + next_row * (DIM + CONTEXT_DIM) + units, inside)
    for start in range(0, positions, TILE):
        places = start + tl.arange(0, TILE)
        present, memory_rows = places < positions, sentence * positions + places
        value_places = memory_rows[:, None] * CONTEXT_DIM + context_units[None, :]
        tile_values = load(values + value_places, present[:, None] & context_inside[None, :])
        to_weights = tl.sum(tile_values * to_context[None, :], 1)
        to_tile = load(attention + row * positions + places, present) * (to_weights - mean)
        tl.store(to_logits + row * positions + places, to_tile, mask=present)
        tile_keys = load(keys + memory_rows[:, None] * DIM + units[None, :], present[:, None] & inside[None, :])
        to_hidden += tl.sum(to_tile[:, None] * tile_keys, 0)

    gates += row * 4 * DIM + units
    to_gates += row * 4 * DIM + units
    if IS_LSTM:
        write, keep = tl.sigmoid(load(gates, inside)), tl.sigmoid(load(gates + DIM, inside))
        candidate, read = tanh(load(gates + 2 * DIM, inside)), tl.sigmoid(load(gates + 3 * DIM, inside))
        old_cell = load(cells + row * DIM + units, inside)
        squashed = tanh(keep * old_cell + write * candidate)
        to_cell = to_hidden * read * (1 - squashed * squashed) + load(to_cells + next_row * DIM + units, inside)
        tl.store(to_gates, to_cell * candidate * write * (1 - write), mask=inside)
        tl.store(to_gates + DIM, to_cell * old_cell * keep * (1 - keep), mask=inside)
        tl.store(to_gates + 2 * DIM, to_cell * write * (1 - candidate * candidate), mask=inside)
        tl.store(to_gates + 3 * DIM, to_hidden * squashed * read * (1 - read), mask=inside)
        tl.store(to_cells + row * DIM + units, to_cell * keep, mask=inside)
    else:
        reset, carry = tl.sigmoid(load(gates, inside)), tl.sigmoid(load(gates + DIM, inside))
        from_hidden = load(gates + 3 * DIM, inside)
        candidate = tanh(load(gates + 2 * DIM, inside) + reset * from_hidden)
        old_places = row * (DIM + CONTEXT_DIM) + units
        old_hidden, to_old_hidden = load(carried + old_places, inside), load(to_carried + old_places, inside)
        to_candidate = to_hidden * (1 - carry) * (1 - candidate * candidate)
        tl.store(to_gates, to_candidate * from_hidden * reset * (1 - reset), mask=inside)
        tl.store(to_gates + DIM, to_hidden * (old_hidden - candidate) * carry * (1 - carry), mask=inside)
        tl.store(to_gates + 2 * DIM, to_candidate, mask=inside)
        tl.store(to_gates + 3 * DIM, to_candidate * reset, mask=inside)
        tl.debug_barrier()  # in a narrow model several threads read each number, and all must finish before it changes
        tl.store(to_carried + old_places, to_old_hidden + to_hidden * carry, mask=inside)
