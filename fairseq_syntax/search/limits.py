"""How long a translation may be. Its own source decides that, and not the longest one of its batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from fairseq.search import Search
from torch import Tensor

# The rule of experiments and exports. It cuts short a model that repeats itself, which a high length penalty favours.
USUAL_LIMIT = {"max_len_a": 3, "max_len_b": 10}
# The generous rule of --size paper, and of an export that stores no search options.
LEAST_LIMIT, LIMIT_PER_SOURCE_TOKEN = 200, 3


def with_usual_limit(options: dict[str, Any]) -> dict[str, Any]:
    """A limit that the user gives replaces both numbers, so that `max_len_b` alone is a fixed one."""
    return options if options.keys() & USUAL_LIMIT.keys() else USUAL_LIMIT | options


def limits_of(source_lengths: np.ndarray, max_len_a: float, max_len_b: int) -> np.ndarray:
    """The most tokens of each translation. As in fairseq, a source's end counts, and a translation's does not."""
    return (max_len_a * source_lengths.astype(np.float64) + max_len_b).astype(np.int64)


def force_ends(log_probs: Tensor, must_end: Tensor, eos: int) -> None:
    """Leave only the end in `log_probs` [sentences, beam, vocabulary], for those that `must_end` [sentences] marks."""
    for others in (log_probs[..., :eos], log_probs[..., eos + 1 :]):
        others.masked_fill_(must_end[:, None, None], -torch.inf)


@contextmanager
def ending_at(limits: Tensor, ids: Tensor, search: Search) -> Iterator[None]:
    """Give fairseq's own search a limit for each sentence. It names the sentences that go on by their `ids`."""
    original = search.step

    def step(number: int, log_probs: Tensor, scores: Tensor, tokens: Tensor, going_on: Tensor) -> Any:
        force_ends(log_probs, torch.isin(going_on, ids[limits <= number]), search.eos)
        return original(number, log_probs, scores, tokens, going_on)

    search.step = step
    try:
        yield
    finally:
        del search.step
