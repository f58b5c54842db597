"""The search of one batch, with each step replayed as a CUDA graph."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fairseq_syntax.common.cuda_graphs.buffers import Arena, Layout, layout_of, map_leaves, write
from fairseq_syntax.common.cuda_graphs.check import Written
from fairseq_syntax.common.cuda_graphs.replays import Replays
from fairseq_syntax.model.architectures.model import SyntaxModel
from fairseq_syntax.search.plain import Search
from fairseq_syntax.search.step import Rules, State, Turn, advance

FIRST_ROOM = 16  # in steps; it doubles whenever it is used up
FEWEST_POSITIONS = 16
FEWEST_SENTENCES = 8  # a smaller batch is hardly faster, so no batch shrinks below this
TOLERANCE = 1e-3  # a replay runs the same kernels as the plain step


def rounded(size: int, multiple: int = 1) -> int:
    """Round up to one of four sizes in each doubling, which adds less than a quarter."""
    step = max(2 ** (size.bit_length() - 3), multiple)
    return int(math.ceil(size / step) * step)


class GraphedSearch(Search):
    """A graph serves all steps with one layout of the state. So the state has few sizes, and changes them rarely.

    Finished sentences stay until the others fit into a smaller power of two.
    """

    def __init__(
        self,
        models: Sequence[SyntaxModel],
        rules: Rules,
        net_input: dict[str, Any],
        limits: np.ndarray,
        replays: Replays,
        arena: Arena,
    ) -> None:
        super().__init__(models, rules, net_input, limits)
        self.replays, self.arena = replays, arena
        self.layout: Layout | None = None

    def _start(self, first_token: int, padded: Any = None) -> State:
        self.room = FIRST_ROOM
        return super()._start(first_token, partial(rounded, multiple=FEWEST_POSITIONS))

    def _step(self, turn: Turn, step: int) -> None:
        key = self.layout, self.rules, turn, *(decoder.need_attention for decoder in self.decoders)
        self.replays.run(key, partial(advance, self.decoders, self.state, self.rules, turn, None), self._written)

    def _keep(self, goes_on: np.ndarray, steps: int) -> None:
        rows, fitting = len(self.state["sentences"]["tokens"]), 1 << (int(goes_on.sum()) - 1).bit_length()
        wanted = min(rows, max(fitting, FEWEST_SENTENCES)) if self.layout else rounded(rows)
        if self.layout and wanted == rows and steps <= self.room:
            return
        self.sentences = self.sentences[goes_on]
        kept = self._on_device(np.resize(np.flatnonzero(goes_on), wanted))  # spare rows repeat the others
        self.state = {  # all copies, since the new layout overlaps the old one
            "sentences": map_leaves(lambda tensor: tensor.index_select(0, kept), self.state["sentences"]),
            "position": self.state["position"].clone(),
        }
        if steps > self.room:
            self._grow(steps)
        self.layout = layout_of(self.state)
        _, views = self.arena.place(self.layout, self.source.device)
        write(self.state, views)
        self.state = views

    def _written(self) -> Written:
        """The caches are left out, since doing a step again writes the same into them."""
        sentences = self.state["sentences"]
        own = [tensor for member in sentences["members"] for tensor in member["own"].values()]
        tensors = [self.state["position"], sentences["tokens"], sentences["scores"], sentences["notes"], *own]
        return [(tensor, TOLERANCE) for tensor in tensors]
