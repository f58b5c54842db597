"""The recurrent decoder with input feeding, as one autograd node: a product and a fused step for each target token.

A step reads what the last one carried over, `[hidden; context]`. Both cells have four gates here. An LSTM's are
torch's. A GRU's are the reset gate, the carry gate, and the candidate's parts from the input and from the state.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_syntax.model.kernels.base import Kernel, Setting, at_least_float32, contiguous_copy, triton_programs
from fairseq_syntax.model.kernels.recurrent import CellWeights, first_state, known_steps


class DecoderTape(NamedTuple):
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
    """Returns each step's `[hidden; context]` for a decoder of one layer, as [batch, steps, dim + context dim].

    `embeddings` are [batch, steps, any width], `initial` [batch, dim] is the first hidden state, and `weights` are the
    `CellWeights`. SoA's weights are already in the keys.
    """

    name = "recurrent decoder"

    def __init__(self, dim: int, context_dim: int, is_lstm: bool) -> None:
        super().__init__(dim, context_dim, is_lstm)
        self.dim, self.context_dim, self.is_lstm = dim, context_dim, is_lstm

    def reference(  # type: ignore[override]
        self, embeddings: Tensor, initial: Tensor, keys: Tensor, values: Tensor, bias: Tensor, *weights: Tensor
    ) -> tuple[Tensor]:
        memory = {"keys": keys, "values": values, "bias": bias.to(keys.dtype)}
        state = first_state(initial, 1, self.context_dim)
        return known_steps(embeddings, memory, [CellWeights(*weights)], state, self.is_lstm)[:1]

    def fused_form(  # type: ignore[override]
        self, embeddings: Tensor, initial: Tensor, keys: Tensor, values: Tensor, bias: Tensor, *weights: Tensor
    ) -> tuple[Tensor]:
        for_input, for_hidden, input_bias, hidden_bias = weights
        if not self.is_lstm:
            for_input, input_bias = (_with_zero_gate(part, 3) for part in (for_input, input_bias))
            for_hidden, hidden_bias = (_with_zero_gate(part, 2) for part in (for_hidden, hidden_bias))
        for_embedding, for_context = for_input.split([embeddings.size(2), self.context_dim], 1)
        known = F.linear(embeddings.transpose(0, 1).contiguous(), for_embedding, input_bias + hidden_bias)
        others = torch.cat([for_hidden, for_context], 1), initial, keys, values, bias
        with torch.autocast(known.device.type, enabled=False):
            carried = _Steps.apply(self.is_lstm, known, *(tensor.to(known.dtype).contiguous() for tensor in others))
        return (carried.transpose(0, 1).contiguous(),)  # as in the reference, so that a seed drops the same numbers

    def example(self, setting: Setting) -> tuple[Tensor, ...]:
        steps, embed_dim, lengths = 3, 8, torch.tensor([[19], [2]])
        batch, positions, gates = len(lengths), int(lengths.max()), (4 if self.is_lstm else 3) * self.dim
        bias = torch.zeros(batch, positions).masked_fill(torch.arange(positions) >= lengths, -torch.inf)
        # The logits should spread by about 1, or a saturated softmax leaves mere rounding as its gradient.
        key_size = (4 if self.is_lstm else 1.5) * self.dim**-0.5  # a GRU's states are the larger
        return (
            setting.random(batch, steps, embed_dim),
            setting.random(batch, self.dim),
            setting.random(batch, positions, self.dim, scale=key_size),
            setting.random(batch, positions, self.context_dim),
            bias[:, None].to(setting.device),
            *(setting.random(gates, width, scale=width**-0.5) for width in (embed_dim + self.context_dim, self.dim)),
            *(setting.random(gates, scale=0.5) for _ in range(2)),
        )


def _with_zero_gate(three_gates: Tensor, place: int) -> Tensor:
    """[3 * dim, ...] -> [4 * dim, ...]"""
    gates = list(three_gates.chunk(3))
    gates.insert(place, torch.zeros_like(gates[0]))
    return torch.cat(gates)


class _Steps(torch.autograd.Function):
    """`known` [steps, batch, 4 * dim] is the gates' part from the embeddings and biases.

    `weight` [4 * dim, dim + context dim] gives the rest.
    """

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
        carried[0] = F.pad(initial, (0, values.size(2)))
        cells[0].zero_()
        logits = known.new_empty(steps, batch, positions, dtype=at_least_float32(known.dtype))
        tape = DecoderTape(keys, values, bias, contiguous_copy(known), carried, cells, logits)
        programs = triton_programs("decoder")
        for step in range(steps):
            tape.gates[step].addmm_(carried[step], weight.T)
            programs.step_forward(tape, step, is_lstm)
        ctx.is_lstm = is_lstm
        ctx.save_for_backward(weight, *tape)
        return carried[1:]

    @staticmethod
    def backward(ctx: Any, from_above: Tensor) -> tuple[Tensor | None, ...]:
        weight, *saved = ctx.saved_tensors
        tape, steps = DecoderTape(*saved), len(from_above)
        dtype, dim = weight.dtype, tape.keys.size(2)
        to = Gradients(
            attention=tape.logits.softmax(2).to(dtype),
            gates=torch.empty_like(tape.gates),
            carried=torch.cat([torch.zeros_like(tape.carried[:1]), from_above]),
            cells=torch.empty_like(tape.cells),
            logits=torch.empty_like(tape.logits, dtype=dtype),
        )
        to.cells[steps].zero_()
        programs = triton_programs("decoder")
        for step in reversed(range(steps)):
            programs.step_backward(tape, to, step, ctx.is_lstm)
            to.carried[step].addmm_(to.gates[step], weight)
        # What all steps share gets its gradient from one product.
        to_weight = None
        if ctx.needs_input_grad[2]:  # not under --freeze-base
            to_weight = to.gates.flatten(0, 1).T @ tape.carried[:-1].flatten(0, 1)
        to_keys = to.logits.permute(1, 2, 0) @ tape.carried[1:, :, :dim].transpose(0, 1)
        to_values = to.attention.permute(1, 2, 0) @ to.carried[1:, :, dim:].transpose(0, 1)
        return None, to.gates, to_weight, to.carried[0, :, :dim], to_keys, to_values, None
