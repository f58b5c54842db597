"""What an LSTM or GRU cell does after its two products. Gates are in torch's order."""

from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def lstm_update(from_input: Tensor, from_hidden: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """2 x [batch, 4 * dim] and the old state, 2 x [batch, dim] -> the new state."""
    if from_input.is_cuda:  # the kernel behind nn.LSTMCell, which the CPU lacks
        return aten._thnn_fused_lstm_cell(from_input, from_hidden, cell)[:2]
    return _LstmUpdate.apply(from_input, from_hidden, cell)


def gru_update(from_input: Tensor, from_hidden: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """2 x [batch, 3 * dim] and the old state -> the new state. `cell` passes through."""
    if from_input.is_cuda:
        return aten._thnn_fused_gru_cell(from_input, from_hidden, hidden)[0], cell
    sizes = [2 * hidden.size(1), hidden.size(1)]
    (gates, candidate), (hidden_gates, hidden_candidate) = from_input.split(sizes, 1), from_hidden.split(sizes, 1)
    reset, carry = (gates + hidden_gates).sigmoid().chunk(2, 1)
    return torch.addcmul(candidate, reset, hidden_candidate).tanh().lerp(hidden, carry), cell


class _LstmUpdate(torch.autograd.Function):
    """In half the calls that autograd would make, each on whole rows where it can be."""

    @staticmethod
    def forward(ctx: Any, from_input: Tensor, from_hidden: Tensor, old_cell: Tensor) -> tuple[Tensor, Tensor]:
        gates = from_input + from_hidden
        candidate = gates.chunk(4, 1)[2].tanh()
        write, keep, _, read = gates.sigmoid_().chunk(4, 1)
        cell = (keep * old_cell).addcmul_(write, candidate)
        squashed = cell.tanh()
        ctx.save_for_backward(gates, candidate, old_cell, squashed)
        return read * squashed, cell

    @staticmethod
    def backward(ctx: Any, to_hidden: Tensor, to_cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gates, candidate, old_cell, squashed = ctx.saved_tensors
        write, keep, _, read = gates.chunk(4, 1)
        to_cell = aten.tanh_backward(to_hidden * read, squashed).add_(to_cell)
        to_gates = torch.empty_like(gates)
        to_write, to_keep, to_candidate, to_read = to_gates.chunk(4, 1)
        torch.mul(to_cell, candidate, out=to_write)
        torch.mul(to_cell, old_cell, out=to_keep)
        torch.mul(to_hidden, squashed, out=to_read)
        aten.sigmoid_backward(to_gates, gates, grad_input=to_gates)
        aten.tanh_backward(to_cell * write, candidate, grad_input=to_candidate)
        return to_gates, to_gates, to_cell * keep
