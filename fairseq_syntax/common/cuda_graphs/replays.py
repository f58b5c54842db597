"""--graphs: one graph for each shape of some work, checked before use, with the plain work to fall back on."""

import logging
from collections.abc import Callable, Hashable

import torch

from fairseq_syntax.common.cuda_graphs.capture import Work, capture, is_out_of_memory, on_capture_stream
from fairseq_syntax.common.cuda_graphs.check import Written, first_wait, replay_error
from fairseq_syntax.common.errors import InputError

logger = logging.getLogger(__name__)

OUT_OF_MEMORY = "ran out of memory"
MODES = ("auto", "on", "off")
GRAPHS_HELP = (
    "choose auto to run in CUDA graphs wherever they pass their check, on to make an error of all that"
    " cannot run in them, or off to use none"
)


class GraphsSetting:
    """Holds the user's --graphs, and tells them of each thing that runs without a graph."""

    def __init__(self, mode: str) -> None:
        mode = {"True": "on", "False": "off"}.get(str(mode), mode)  # as YAML reads a config file's bare on and off
        if mode not in MODES:
            raise InputError(f"--graphs {mode} is unknown. Choose from {', '.join(MODES)}.")
        self.mode = mode
        self._told: set[str] = set()

    def wants_graphs(self, device: torch.device) -> bool:
        if self.mode == "on" and device.type != "cuda":
            raise InputError("--graphs on needs a GPU. Give --graphs auto or off.")
        return self.mode != "off" and device.type == "cuda"

    def fall_back(self, subject: str, reason: str) -> None:
        if self.mode == "on":
            raise InputError(f"{subject} cannot run in a CUDA graph, since {reason}. Give --graphs auto or off.")
        if subject not in self._told:
            self._told.add(subject)
            logger.warning("%s takes the plain path without CUDA graphs, since %s", subject, reason)


class Replays:
    """Does some work, which is told apart by a key. Work with one key may differ only in the values of its tensors.

    Until a replay has passed its check, each call also does the plain work. The check comes at the first key that
    recurs, so on other values than those that were captured. Later keys are captured and replayed at first sight.
    """

    def __init__(self, subject: str, choice: GraphsSetting) -> None:
        self.subject, self.choice = subject, choice
        self.is_on, self.is_checked = True, False
        self.graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, key: Hashable, work: Work, written: Callable[[], Written]) -> None:
        if not self.is_on:
            work()
        elif self.is_checked:
            if key in self.graphs or self.capture(key, work):
                self.graphs[key].replay()
            else:
                work()
        elif key in self.graphs:
            if error := replay_error(self.graphs[key].replay, work, written()):
                self.give_up(f"a replay differs from the plain work by {error:.1e}")
            self.is_checked = True
        else:
            with on_capture_stream():  # where the libraries must set themselves up before a capture
                place = first_wait(work)
            if place:
                self.give_up(f"it waits for the GPU at {place}")
            else:
                self.capture(key, work)

    def capture(self, key: Hashable, work: Work) -> bool:
        """Tell whether the work could be captured. If not, the graphs are given up."""
        failure = self._try_to_capture(key, work)
        if failure == OUT_OF_MEMORY:  # a capture cannot free the memory that torch has cached
            if not self.graphs:  # torch refuses a pool whose last graph is gone
                self._pool = torch.cuda.graph_pool_handle()
            torch.cuda.empty_cache()
            failure = self._try_to_capture(key, work)
        if failure:
            self.give_up(f"its capture {failure}")
        return not failure

    def _try_to_capture(self, key: Hashable, work: Work) -> str | None:
        """Return what went wrong as text, since the error itself would hold on to the capture's tensors."""
        try:
            self.graphs[key] = capture(work, self._pool)
        except RuntimeError as error:
            return OUT_OF_MEMORY if is_out_of_memory(error) else f"failed ({' '.join(str(error).split())[:200]})"
        return None

    def forget(self) -> None:
        """Drop the graphs and their memory. They are captured again when they are needed."""
        self.graphs, self._pool = {}, torch.cuda.graph_pool_handle()
        torch.cuda.empty_cache()

    def give_up(self, reason: str) -> None:
        self.is_on = False
        self.forget()
        self.choice.fall_back(self.subject, reason)
