"""Finding out whether a replay does what the plain work does."""

import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from fairseq_syntax.common.cuda_graphs.capture import Work

Written = Sequence[tuple[Tensor, float]]  # what the work changes, each with the relative error that it may have
WAIT = "called a synchronizing"  # in torch's warning


def first_wait(work: Work) -> str | None:
    """Do the work, and return the file and the line at which it first waits for the GPU. No graph can do that."""
    thread, places, show = threading.current_thread(), [], warnings.showwarning

    def note(message: Warning | str, category: type[Warning], filename: str, lineno: int, *rest: Any) -> None:
        if "synchroniz" not in str(message).lower():
            show(message, category, filename, lineno, *rest)
        elif WAIT in str(message) and threading.current_thread() is thread:
            places.append(f"{filename}:{lineno}")

    with warnings.catch_warnings():
        warnings.filterwarnings("always", f".*{WAIT}")
        warnings.showwarning = note  # type: ignore[assignment]
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return places[0] if places else None


def replay_error(replay: Callable[[], None], work: Work, written: Written) -> float | None:
    """Replay, and then do the work from the same start. Return the first error that is too large, or else None.

    The work's results stay. The copies lie on the host, since the device may have no room for them.
    """
    random_state, copies = torch.cuda.get_rng_state(), [tensor.detach().cpu() for tensor, _ in written]
    replay()
    for index, (tensor, _) in enumerate(written):
        before, copies[index] = copies[index], tensor.detach().cpu()
        tensor.detach().copy_(before)
    torch.cuda.set_rng_state(random_state)
    work()
    for replayed, (tensor, tolerance) in zip(copies, written, strict=True):
        if (error := _relative_error(replayed, tensor.detach().cpu())) > tolerance:
            return error
    return None


def _relative_error(found: Tensor, expected: Tensor) -> float:
    """Numbers that are not finite must lie at the same places."""
    if not torch.equal(found.isfinite(), expected.isfinite()):
        return torch.inf
    found, expected = (tensor.float().nan_to_num(0, 0, 0) for tensor in (found, expected))
    return ((found - expected).norm() / expected.norm().clamp(min=1e-30)).item()
