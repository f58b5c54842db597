"""What the searches with some models keep from batch to batch: packed weights, and on a GPU the graphs."""

import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from fairseq_syntax.common.cuda_graphs.buffers import Arena
from fairseq_syntax.common.cuda_graphs.replays import GraphsSetting, Replays
from fairseq_syntax.model.kernels.packing import Packing

Result = TypeVar("Result")

MOST_GRAPHS = 1024  # a process that translates for long meets ever more shapes, so it then starts afresh
SAMPLED = 16  # numbers of each weight, by which a change is noticed

_WORKSPACES: WeakKeyDictionary[nn.Module, "Workspace"] = WeakKeyDictionary()
IN_USE: ContextVar["Workspace | None"] = ContextVar("the workspace in use", default=None)


class Workspace:
    def __init__(self, precision: str, choice: GraphsSetting | None) -> None:
        """Without a `choice` there are no graphs."""
        self.precision, self.choice = precision, choice
        self._turn = threading.RLock()
        self._versions: list[tuple[int, int]] = []
        self._views: list[Tensor] = []  # a few numbers of each weight
        self._samples: Tensor | None = None  # their values when the weights were packed
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.packing, self.arena = Packing(self.precision), Arena()
        self.replays = Replays("the search", self.choice) if self.choice else None

    def run(self, models: Sequence[nn.Module], search: Callable[[], Result]) -> Result:
        """Call `search` with this workspace in use, and with all that it holds true to the models' present weights."""
        weights = [weight for model in models for weight in model.parameters()]
        versions = [(weight.data_ptr(), 0 if weight.is_inference() else weight._version) for weight in weights]
        with self._turn:
            if versions != self._versions or (self.replays and len(self.replays.graphs) > MOST_GRAPHS):
                self._views = [weight.detach().flatten()[:: weight.numel() // SAMPLED or 1] for weight in weights]
                self._versions, self._samples = versions, None
                self._start_afresh()
            # A write through `.data` leaves a weight's version alone, so some of its numbers are compared too. A GPU's
            # numbers arrive while it searches, so there a change is seen afterwards, and the search runs again.
            samples = torch.cat(self._views).to("cpu", non_blocking=True)
            if not weights[0].is_cpu:
                result = self._call(search)
                if self._still_holds(samples):
                    return result
            else:
                self._still_holds(samples)
            return self._call(search)

    def _still_holds(self, samples: Tensor) -> bool:
        """Tell whether the weights are as they were. If not, start afresh."""
        earlier, self._samples = self._samples, samples
        if earlier is None or torch.allclose(earlier, samples, rtol=0, atol=0, equal_nan=True):
            return True
        self._start_afresh()
        return False

    def _call(self, search: Callable[[], Result]) -> Result:
        token = IN_USE.set(self)
        try:
            with self.packing.in_use():
                return search()
        finally:
            IN_USE.reset(token)


def workspace_of(models: Sequence[nn.Module], precision: str, choice: GraphsSetting | None) -> Workspace:
    """Return the workspace that these models last had, if it suits. It lives as long as the first of them."""
    found = _WORKSPACES.get(models[0])
    if found is None or (found.precision, found.choice) != (precision, choice):
        found = _WORKSPACES[models[0]] = Workspace(precision, choice)
    return found


def free_workspace(model: nn.Module) -> None:
    _WORKSPACES.pop(model, None)
