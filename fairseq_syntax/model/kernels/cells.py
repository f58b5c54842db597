"""What an LSTM or GRU cell does after its two products. Gates are in torch's order."""

from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def lstm_update(from_input: Tensor, from_hidden: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Update an LSTM's state, 2 x [batch, dim], from its two products, 2 x [batch, 4 * dim]."""
    if from_input.is_cuda:  # CUDA has the kernel behind nn.LSTMCell, which the CPU lacks
        return aten._thnn_fused_lstm_cell(from_input, from_hidden, cell)[:2]
    return _LstmUpdate.apply(from_input, from_hidden, cell)


def gru_update(from_input: Tensor, from_hidden: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Update a GRU's state from its two products, 2 x [batch, 3 * dim]. `cell` is returned unchanged."""
    if from_input.is_cuda:
        return aten._thnn_fused_gru_cell(from_input, from_hidden, hidden)[0], cell
    sizes = [2 * hidden.size(1), hidden.size(1)]
    (gates, candidate), (hidden_gates, hidden_candidate) = from_input.split(sizes, 1), from_hidden.split(sizes, 1)
    reset, carry = (gates + hidden_gates).sigmoid().chunk(2, 1)
    return torch.addcmul(candidate, reset, hidden_candidate).tanh().lerp(hidden, carry), cell


class _LstmUpdate(torch.autograd.Function):
    """Updates an LSTM's state in half the calls that autograd would make."""

    @staticmethod
    def forward(ctx: Any, from_input: Tensor, from_hidden: Tensor, old_cell: Tensor) -> tuple[Tensor, Tensor]:
        gates = from_input + from_hidden
        write, keep, candidate, read = gates.chunk(4, 1)
        squashed = candidate.contiguous().tanh()
        gates.sigmoid_()
        candidate.copy_(squashed)
        cell = torch.mul(keep, old_cell, out=gates.new_empty(old_cell.shape)).addcmul_(write, candidate)
        squashed = cell.tanh()
        ctx.save_for_backward(gates, old_cell, squashed)
        return squashed * read, cell

    @staticmethod
    def backward(ctx: Any, to_hidden: Tensor, to_cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gates, old_cell, squashed = ctx.saved_tensors
        to_gates = torch.empty_like(gates)
        write, keep, candidate, read = gates.chunk(4, 1)
        to_write, to_keep, to_candidate, to_read = to_gates.chunk(4, 1)
        to_cell = aten.tanh_backward(to_hidden * read, squashed).add_(to_cell)
        aten.sigmoid_backward(to_cell * candidate, write, grad_input=to_write)
        aten.sigmoid_backward(to_cell * old_cell, keep, grad_input=to_keep)
        aten.tanh_backward(to_cell * write, candidate, grad_input=to_candidate)
        aten.sigmoid_backward(squashed * to_hidden, read, grad_input=to_read)
        return to_gates, to_gates, to_cell.mul_(keep)
