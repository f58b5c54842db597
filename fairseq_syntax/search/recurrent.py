"""The recurrent decoder's steps. A sentence's hypotheses attend to one copy of its memory."""

from typing import Any

import torch
from torch import Tensor

from fairseq_syntax.kernels.cells import gru_update, lstm_update
from fairseq_syntax.kernels.packing import Packing
from fairseq_syntax.modules.backbones.base import Memory
from fairseq_syntax.modules.backbones.recurrent import RecurrentDecoder
from fairseq_syntax.search.steps import Moves, Steps


class RecurrentSteps(Steps):
    """A context is a mean of the values, so a map of it is the same mean of the mapped values.

    Where a sentence has fewer positions than it will have hypotheses, the values are therefore mapped once, for the
    output and for the next step's gates. That leaves out the widest products of every step.
    """

    def __init__(self, decoder: RecurrentDecoder, memory: Memory, expected_rows: int, packing: Packing) -> None:
        """`expected_rows` is how many hypotheses a sentence will probably have had in all its steps."""
        self.decoder, self.packing = decoder, packing
        self.keys, self.bias = memory["keys"].contiguous(), memory["bias"]
        self.hidden = [part[:, None] for part in memory["initial"].chunk(len(decoder.layers), 1)]
        self.cells = [torch.zeros_like(hidden) for hidden in self.hidden]  # both [sentences, width, dim] by layer
        self.fed: Tensor | None = None  # the last context's part of the first layer's gates
        # The factor 3 is there because most translations are shorter than expected, and mapped values are wider.
        self.values_are_mapped = 3 * self.keys.size(1) <= expected_rows
        self.values = self._map_context(memory["values"]) if self.values_are_mapped else memory["values"].contiguous()

    def step(self, embeddings: Tensor, need_attention: bool) -> tuple[Tensor, Tensor | None]:
        x, update = embeddings, lstm_update if self.decoder.is_lstm else gru_update
        for index, (hidden, cell) in enumerate(zip(self.hidden, self.cells, strict=True)):
            from_input, from_hidden = self._gates(index, "ih", x), self._gates(index, "hh", hidden)
            if index == 0 and self.fed is not None:
                from_input += self.fed
            new = update(*(tensor.flatten(0, 1) for tensor in (from_input, from_hidden, hidden, cell)))
            self.hidden[index], self.cells[index] = (tensor.unflatten(0, hidden.shape[:2]) for tensor in new)
            x = self.hidden[index]
        attention = torch.baddbmm(self.bias, x, self.keys.mT).float().softmax(2)
        context = attention.to(x.dtype) @ self.values
        mapped = context if self.values_are_mapped else self._map_context(context)
        output: Any = self.decoder.output[0]
        from_state = self.packing.product((output, "state"), lambda: (output.weight[:, : x.size(2)], output.bias))(x)
        self.fed = mapped[..., output.out_features :] if self.decoder.feeding else None
        return from_state.add_(mapped[..., : output.out_features]).tanh_(), attention if need_attention else None

    def move(self, moves: Moves) -> None:
        self.hidden, self.cells = list(map(moves.follow, self.hidden)), list(map(moves.follow, self.cells))
        self.fed = None if self.fed is None else moves.follow(self.fed)
        self.keys, self.values, self.bias = map(moves.compact, (self.keys, self.values, self.bias))

    def _parameter(self, index: int, name: str) -> Tensor:
        """Return a layer's parameter.

        Without input feeding the layer is a whole-sequence module, whose names have a suffix.
        """
        return getattr(self.decoder.layers[index], name if self.decoder.feeding else f"{name}_l0")

    def _gates(self, index: int, kind: str, x: Tensor) -> Tensor:
        """Multiply by a layer's weights for its input (`ih`, without the context's columns) or for its state (`hh`)."""

        def weights() -> tuple[Tensor, Tensor]:
            return self._parameter(index, f"weight_{kind}")[:, : x.size(2)], self._parameter(index, f"bias_{kind}")

        return self.packing.product((self.decoder, index, kind), weights)(x)

    def _map_context(self, context: Tensor) -> Tensor:
        """Map a context [..., context dim] to its part of the output and, with input feeding, of the next gates."""

        def weights() -> tuple[Tensor, None]:
            output: Any = self.decoder.output[0]
            readers = [output.weight] + [self._parameter(0, "weight_ih")] * self.decoder.feeding
            return torch.cat([weight[:, -context.size(2) :] for weight in readers]), None

        return self.packing.product((self.decoder, "context"), weights)(context)
