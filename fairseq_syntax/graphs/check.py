"""Finding out whether a replay does what the plain work does."""

import random
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.graphs.capture import Work

Written = Sequence[tuple[Tensor, float]]  # what the work changes, each with the relative error that it may have


def what_graphs_freeze(work: Work) -> str | None:
    """Do the work, and say what it leaves to the host, as the end of a sentence. A replay could not repeat that."""
    before = _random_state_of_host()
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    for wait in (warning for warning in caught if "called a synchronizing" in str(warning.message)):
        return f"waits for the GPU at {wait.filename}:{wait.lineno}"
    return None if _random_state_of_host() == before else "draws random numbers on the host"


def _random_state_of_host() -> tuple:
    numpy_state: tuple = tuple(np.random.get_state())
    return torch.get_rng_state().tolist(), numpy_state[1].tolist(), numpy_state[2], random.getstate()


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
