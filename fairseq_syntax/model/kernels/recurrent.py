"""The recurrent decoder's step in plain torch. Training, the search and the fused kernel's check all run this one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.model.kernels.cells import gru_update, lstm_update
from fairseq_syntax.model.kernels.products import Product, differentiable_linear
from fairseq_syntax.model.kernels.steps import StepProducts

State = dict[str, Tensor]  # the last `context`, and `hidden0`, `cell0` and so on for the layers; each is [rows, dim]
Weigh = Callable[[Tensor, Tensor], Tensor]  # from a query [rows, dim] and logits [rows, 1, positions] to the attention


class CellWeights(NamedTuple):
    weight_ih: Tensor  # the first layer's reads [embedding; context]
    weight_hh: Tensor
    bias_ih: Tensor
    bias_hh: Tensor


class Maps(NamedTuple):
    """A step's products. Training and the search each multiply in their own fastest way."""

    cells: Sequence[tuple[Product, Product]]  # each layer's gates, from its input and from its state
    to_logits: Product  # [rows, dim] -> [rows, 1, positions]
    to_context: Product  # [rows, 1, positions] -> [rows, context dim]


def softmax(logits: Tensor) -> Tensor:
    return F.softmax(logits, -1, dtype=torch.promote_types(logits.dtype, torch.float32)).to(logits.dtype)


def first_state(initial: Tensor, layers: int, context_dim: int) -> State:
    """`initial` [rows, layers * dim] holds each layer's first hidden state."""
    state = {"context": initial.new_zeros(len(initial), context_dim)}
    for index, hidden in enumerate(initial.chunk(layers, 1)):
        state[f"hidden{index}"], state[f"cell{index}"] = hidden, torch.zeros_like(hidden)
    return state


def recurrent_step(maps: Maps, state: State, is_lstm: bool, weigh: Weigh | None = None) -> tuple[Tensor, Tensor]:
    """Advance `state` by one token, and return the top layer's state and the attention.

    The first layer's input is the last context. Its map adds the part of the gates that comes from the token.
    """
    x, update = state["context"], lstm_update if is_lstm else gru_update
    for index, (from_input, from_hidden) in enumerate(maps.cells):
        hidden, cell = state[f"hidden{index}"], state[f"cell{index}"]
        x, state[f"cell{index}"] = update(from_input(x), from_hidden(hidden), hidden, cell)
        state[f"hidden{index}"] = x
    logits = maps.to_logits(x)
    attention = weigh(x, logits) if weigh else softmax(logits)
    state["context"] = maps.to_context(attention)
    return x, attention


def known_steps(
    embeddings: Tensor,
    memory: dict[str, Tensor],
    cells: Sequence[CellWeights],
    state: State,
    is_lstm: bool,
    dropout: nn.Module | None = None,
    weigh: Weigh | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """Run all steps of a known target, `embeddings` [batch, steps, dim]. `dropout` acts between the layers.

    Returns each step's `[top state; context]` as [batch, steps, dim], and a list of the steps' attention.
    """
    (batch, steps, dim), values = embeddings.shape, memory["values"]
    for_embedding, for_context = cells[0].weight_ih.split([dim, values.size(2)], 1)
    known = differentiable_linear(embeddings.transpose(0, 1).flatten(0, 1), for_embedding, cells[0].bias_ih)

    def products(weight: Tensor, offsets: Tensor) -> StepProducts:
        return StepProducts(weight.T, offsets.to(known.dtype).expand_as(known), [batch] * steps)

    from_input = [products(for_context, known)] + [products(cell.weight_ih, cell.bias_ih) for cell in cells[1:]]
    from_hidden = [products(cell.weight_hh, cell.bias_hh) for cell in cells]
    logits = StepProducts(memory["keys"].mT, memory["bias"].expand(-1, steps, -1), [1] * steps)
    contexts = StepProducts(values, values.new_zeros(()).expand(batch, steps, values.size(2)), [1] * steps)

    def maps_of(step: int) -> Maps:
        def layer_input(index: int, x: Tensor) -> Tensor:
            return from_input[index](step, dropout(x) if dropout and index else x)

        return Maps(
            [(partial(layer_input, index), partial(from_hidden[index], step)) for index in range(len(cells))],
            lambda query: logits(step, query.unsqueeze(1)),
            lambda attention: contexts(step, attention).squeeze(1),
        )

    results = [(*recurrent_step(maps_of(step), state, is_lstm, weigh), state["context"]) for step in range(steps)]
    queries, attention, attended = zip(*results, strict=True)
    return torch.cat([torch.stack(queries, 1), torch.stack(attended, 1)], 2), list(attention)
