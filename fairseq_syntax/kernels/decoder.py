"""The recurrent decoder with input feeding, as one autograd node: a product and a fused step for each target token.

A step reads what the last one carried over, `[hidden; context]`. Both cells have four gates here. An LSTM's are
torch's. A GRU's are the reset gate, the carry gate, and the candidate's parts from the input and from the state.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_syntax.kernels.base import Kernel, Setting, at_least_float32, contiguous_copy, triton_programs
from fairseq_syntax.kernels.cells import lstm_backward, lstm_forward
from fairseq_syntax.kernels.products import LoopMatrix, linear

aten = torch.ops.aten


class Tape(NamedTuple):
    """What the forward pass reads and writes. Each is contiguous."""

    keys: Tensor  # [batch, positions, dim]
    values: Tensor  # [batch, positions, context dim]
    bias: Tensor  # [batch, 1, positions]: 0, or -inf on padding
    gates: Tensor  # [steps, batch, 4 * dim]
    carried: Tensor  # [steps + 1, batch, dim + context dim]; step t reads row t and writes row t + 1
    cells: Tensor  # [steps + 1, batch, dim]
    logits: Tensor  # [steps, batch, positions], of the attention


class Gradients(NamedTuple):
    """The gradients of the tape's fields of the same names, and the attention that they are computed from."""

    attention: Tensor  # [steps, batch, positions]
    gates: Tensor
    carried: Tensor
    cells: Tensor
    logits: Tensor


class DecoderSteps(Kernel):
    name = "recurrent decoder"

    def __init__(self, dim: int, context_dim: int, is_lstm: bool) -> None:
        super().__init__(dim, context_dim, is_lstm)
        self.dim, self.context_dim, self.is_lstm = dim, context_dim, is_lstm

    def forward(
        self, known: Tensor, weight: Tensor, initial: Tensor, keys: Tensor, values: Tensor, bias: Tensor
    ) -> tuple[Tensor]:
        """Return each step's `[hidden; context]`, as [steps, batch, dim + context dim].

        `known` [steps, batch, 4 * dim] is the gates' part from the embeddings and biases, `weight`
        [4 * dim, dim + context dim] gives the rest, and `initial` [batch, dim] is the first hidden state.
        SoA's weights are already in the keys.
        """
        others = (tensor.to(known.dtype).contiguous() for tensor in (weight, initial, keys, values, bias))
        with torch.autocast(known.device.type, enabled=False):
            return (_Steps.apply(self.is_lstm, known, *others),)

    def reference(  # type: ignore[override]
        self, known: Tensor, weight: Tensor, initial: Tensor, keys: Tensor, values: Tensor, bias: Tensor
    ) -> tuple[Tensor]:
        hidden, cell, carried = initial, torch.zeros_like(initial), [F.pad(initial, (0, self.context_dim))]
        for known_part in known:
            gates = (known_part + carried[-1] @ weight.T).chunk(4, 1)
            if self.is_lstm:
                write, keep, candidate, read = gates
                cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
                hidden = read.sigmoid() * cell.tanh()
            else:
                reset, carry, from_input, from_hidden = gates
                hidden = (from_input + reset.sigmoid() * from_hidden).tanh().lerp(hidden, carry.sigmoid())
            attention = (hidden[:, None] @ keys.mT + bias).softmax(2)
            carried.append(torch.cat([hidden, (attention @ values)[:, 0]], 1))
        return (torch.stack(carried[1:]),)

    def example(self, setting: Setting) -> tuple[Tensor, ...]:
        steps, lengths, width = 3, torch.tensor([[19], [2]]), self.dim + self.context_dim
        if setting.device.type == "cpu":  # use enough rows that the products go to the same library as in training
            lengths = lengths.repeat(16, 1)
        batch, positions = len(lengths), int(lengths.max())
        bias = torch.zeros(batch, positions).masked_fill(torch.arange(positions) >= lengths, -torch.inf)
        return (
            setting.random(steps, batch, 4 * self.dim),
            setting.random(4 * self.dim, width, scale=width**-0.5),
            setting.random(batch, self.dim),
            setting.random(batch, positions, self.dim, scale=4 * self.dim**-0.5),
            setting.random(batch, positions, self.context_dim),
            bias[:, None].to(setting.device),
        )


class _Steps(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        is_lstm: bool,
        known: Tensor,
        weight: Tensor,
        initial: Tensor,
        keys: Tensor,
        values: Tensor,
        bias: Tensor,
    ) -> Tensor:
        (steps, batch, _), (_, positions, dim) = known.shape, keys.shape
        carried, cells = known.new_empty(steps + 1, batch, weight.size(1)), known.new_empty(steps + 1, batch, dim)
        carried[0], cells[0] = F.pad(initial, (0, values.size(2))), 0
        logits = known.new_empty(steps, batch, positions, dtype=at_least_float32(known.dtype))
        tape = Tape(keys, values, bias, contiguous_copy(known), carried, cells, logits)
        programs, matrix = triton_programs("decoder", known), LoopMatrix(weight, batch)
        for step in range(steps):
            matrix.add_product(tape.gates[step], carried[step])
            (programs.step_forward if programs else step_forward)(tape, step, is_lstm)
        ctx.is_lstm = is_lstm
        ctx.save_for_backward(weight, *tape)
        return carried[1:]

    @staticmethod
    def backward(ctx: Any, from_above: Tensor) -> tuple[Tensor | None, ...]:
        weight, *saved = ctx.saved_tensors
        tape, (steps, batch, _) = Tape(*saved), from_above.shape
        dtype, dim = weight.dtype, tape.keys.size(2)
        to = Gradients(
            attention=tape.logits.softmax(2).to(dtype),
            gates=torch.empty_like(tape.gates),
            carried=torch.cat([torch.zeros_like(tape.carried[:1]), from_above]),
            cells=torch.empty_like(tape.cells),
            logits=torch.empty_like(tape.logits, dtype=dtype),
        )
        to.cells[steps] = 0
        programs, matrix = triton_programs("decoder", weight), LoopMatrix(weight.T, batch)
        for step in reversed(range(steps)):
            (programs.step_backward if programs else step_backward)(tape, to, step, ctx.is_lstm)
            matrix.add_product(to.carried[step], to.gates[step])
        # What all steps share gets its gradient from one product.
        to_weight = None
        if ctx.needs_input_grad[2]:  # not under --freeze-base
            to_weight = linear(to.gates.flatten(0, 1).T, tape.carried[:-1].flatten(0, 1).T)
        to_keys = to.logits.permute(1, 2, 0) @ tape.carried[1:, :, :dim].transpose(0, 1)
        to_values = to.attention.permute(1, 2, 0) @ to.carried[1:, :, dim:].transpose(0, 1)
        return None, to.gates, to_weight, to.carried[0, :, :dim], to_keys, to_values, None


def step_forward(tape: Tape, step: int, is_lstm: bool) -> None:
    """Run one step's cell and attention on a CPU. The gates stay on the tape as they are after their activations."""
    dim = tape.keys.size(2)
    if is_lstm:
        hidden = lstm_forward(tape.gates[step], tape.cells[step], tape.cells[step + 1])
    else:
        reset, carry, candidate, from_hidden = tape.gates[step].chunk(4, 1)
        candidate.addcmul_(reset.sigmoid_(), from_hidden).tanh_()
        hidden = candidate.lerp(tape.carried[step, :, :dim], carry.sigmoid_())
    logits = torch.baddbmm(tape.bias, hidden[:, None], tape.keys.mT)  # [batch, 1, positions]
    tape.logits[step] = logits[:, 0]
    context = torch.bmm(logits.softmax(2), tape.values)
    torch.cat([hidden, context[:, 0]], 1, out=tape.carried[step + 1])


def step_backward(tape: Tape, to: Gradients, step: int, is_lstm: bool) -> None:
    """Turn the gradient of what the step carried over into those of its logits, its gates and its old state."""
    dim, attention = tape.keys.size(2), to.attention[step]
    to_hidden, to_context = to.carried[step + 1, :, None].split([dim, tape.values.size(2)], 2)
    to_attention = torch.bmm(to_context, tape.values.mT)[:, 0]
    to.logits[step] = aten._softmax_backward_data(to_attention, attention, 1, attention.dtype)
    to_hidden = torch.baddbmm(to_hidden, to.logits[step, :, None], tape.keys)[:, 0]
    if is_lstm:
        old_cell, cell = tape.cells[step : step + 2]
        to.cells[step] = lstm_backward(tape.gates[step], old_cell, cell, to_hidden, to.cells[step + 1], to.gates[step])
        return
    reset, carry, candidate, from_hidden = tape.gates[step].chunk(4, 1)
    to_reset, to_carry, to_candidate, to_from_hidden = to.gates[step].chunk(4, 1)
    aten.tanh_backward(to_hidden * (1 - carry), candidate, grad_input=to_candidate)
    aten.sigmoid_backward(to_candidate * from_hidden, reset, grad_input=to_reset)
    aten.sigmoid_backward(to_hidden * (tape.carried[step, :, :dim] - candidate), carry, grad_input=to_carry)
    torch.mul(to_candidate, reset, out=to_from_hidden)
    to.carried[step, :, :dim].addcmul_(to_hidden, carry)
