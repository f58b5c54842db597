"""The search of one batch."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.common.cuda_graphs.buffers import map_leaves
from fairseq_syntax.model.architectures.model import SyntaxModel
from fairseq_syntax.search.beams import FIELDS, Ended, Notes
from fairseq_syntax.search.step import Rules, State, Turn, advance

# Expect this many steps for each source token, and this many more. A longer translation only makes a cache grow.
EXPECTED_STEPS = (2, 10)
STEPS_BETWEEN_WAITS = 4  # on a GPU, the host looks this rarely for sentences that have finished
LONG_ROW = 2**15  # a CPU copies a row of this many numbers faster alone than through an index


class Search:
    """Runs each step as plain torch, on just the sentences that go on and the steps so far."""

    def __init__(
        self, models: Sequence[SyntaxModel], rules: Rules, net_input: dict[str, Any], limits: np.ndarray
    ) -> None:
        """`limits` has the most tokens of each translation."""
        self.models, self.decoders = models, [model.decoder for model in models]
        self.rules, self.net_input, self.limits = rules, net_input, limits
        self.last_step = int(limits.max())
        self.source: Tensor = net_input["src_tokens"]
        self.sentences = np.arange(len(self.source))  # those in the state's first rows
        self.room = min(EXPECTED_STEPS[0] * self.source.size(1) + EXPECTED_STEPS[1], self.last_step + 1)  # in steps

    def run(self, first_token: int, min_len: int) -> list[list[Ended]]:
        self.state = self._start(first_token)
        with torch.inference_mode() if self.source.is_cpu else nullcontext():  # which makes small operations cheaper
            return self._take_steps(min_len).hypotheses()

    def _take_steps(self, min_len: int) -> Notes:
        notes = Notes(len(self.source), self.rules.beam, self.rules.eos)
        period = self.state["sentences"]["notes"].size(1)
        goes_on = np.full(len(self.sentences), True)
        for first in range(0, self.last_step + 1, period):
            steps = range(first, min(first + period, self.last_step + 1))
            self._keep(goes_on, steps.stop)
            lowest_limit = int(self.limits[self.sentences].min())
            for step in steps:
                self._step(Turn(step == 0, step >= min_len, step >= lowest_limit), step)
            written = self.state["sentences"]["notes"][: len(self.sentences), : len(steps)]
            if not (goes_on := notes.add(self.sentences, written.cpu().numpy())).any():
                break
        return notes

    def _start(self, first_token: int, padded: Callable[[int], int] | None = None) -> State:
        """`padded` rounds up the source's numbers of tokens and positions."""
        (count, tokens), beam = self.source.shape, self.rules.beam
        inputs = self.source, self.net_input["src_lengths"], self.net_input.get("syntax"), padded
        members = [model.decoder.start(model.encoder(*inputs), beam, self.room) for model in self.models]
        attended = (padded(tokens) if padded else tokens) * any(decoder.need_attention for decoder in self.decoders)
        period = 1 if self.source.is_cpu else STEPS_BETWEEN_WAITS
        zeros = self.source.new_zeros
        return {
            "sentences": {
                "members": members,
                "tokens": self.source.new_full((count, beam), first_token),
                "scores": zeros(count, beam, dtype=torch.float32),
                "limits": self._on_device(self.limits.copy()),
                "notes": zeros(count, period, (2 * len(FIELDS) + attended) * beam, dtype=torch.float32),
            },
            "position": zeros(1),
        }

    def _step(self, turn: Turn, step: int) -> None:
        advance(self.decoders, self.state, self.rules, turn, step + 1)

    def _keep(self, goes_on: np.ndarray, steps: int) -> None:
        """Drop the finished sentences, and make room for this many steps."""
        if (count := int(goes_on.sum())) < len(goes_on):
            # Sentences from the batch's end take the places of the finished ones, so that no other one is copied.
            holes, movers = np.flatnonzero(~goes_on[:count]), np.flatnonzero(goes_on[count:]) + count
            self.sentences[holes] = self.sentences[movers]
            self.sentences = self.sentences[:count]
            to, source = self._on_device(np.stack([holes, movers]))
            self.state["sentences"] = map_leaves(lambda t: _move_rows(t, source, to)[:count], self.state["sentences"])
        if steps > self.room:
            self._grow(steps)

    def _grow(self, steps: int) -> None:
        self.room = max(2 * self.room, steps)
        for decoder, member in zip(self.decoders, self.state["sentences"]["members"], strict=True):
            decoder.make_room(member, self.room)

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.source.device, non_blocking=True)


def _move_rows(tensor: Tensor, source: Tensor, to: Tensor) -> Tensor:
    if not (tensor.is_cpu and tensor.numel() >= LONG_ROW * len(tensor)):
        return tensor.index_copy_(0, to, tensor.index_select(0, source))
    for old, new in zip(source.tolist(), to.tolist(), strict=True):
        tensor[new] = tensor[old]
    return tensor
