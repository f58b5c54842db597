"""Clocks, and counters of arithmetic and memory."""

import itertools
import math
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from fairseq_syntax.common.progress import progress
from fairseq_syntax.model.kernels.products import HAS_TWO_LIBRARIES, linear
from fairseq_syntax.training.machine import processor_name

aten = torch.ops.aten


def now(device: str) -> float:
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work: Callable[[], Any], device: str) -> float:
    start = now(device)
    work()
    return now(device) - start


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "min": min(values), "max": max(values)}


def in_turns(work: dict[str, Callable[[], Any]], device: str, rounds: int) -> dict[str, list[float]]:
    """Each one's seconds in each round, after an untimed one. Taking turns spreads a machine's drift over all."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for name in progress(list(work) * (rounds + 1), "timing"):
        times[name].append(seconds(work[name], device))
    return {name: taken[1:] for name, taken in times.items()}


def rates(times: dict[str, list[float]], amount: int, unit: str) -> list[dict[str, Any]]:
    first = next(iter(times.values()))
    return [
        {
            "contender": name,
            unit: spread([amount / time for time in taken]),
            "speed ratio": spread([theirs / ours for ours, theirs in zip(taken, first, strict=True)]),
        }
        for name, taken in times.items()
    ]


def _recurrent(x: torch.Size, weights: Sequence[torch.Size]) -> int:
    """Each position meets each matrix once. Packed input has two dimensions, padded input three."""
    return 2 * math.prod(x[:-1]) * sum(math.prod(weight) for weight in weights if len(weight) == 2)


def _attention(query: torch.Size, key: torch.Size) -> int:
    """Of one product, with the keys or with the values."""
    return 2 * math.prod(query) * key[-2]


# The fused calls that torch's counter misses. A backward pass is two products for each forward one,
# and fused attention computes its logits again.
FORMULAS = {
    aten.addmm_: lambda total, x, *_, **__: 2 * math.prod(total) * x[1],
    aten.mkldnn_rnn_layer: lambda x, *rest, **_: _recurrent(x, rest[:2]),
    aten.mkldnn_rnn_layer_backward: lambda x, *rest, **_: 2 * _recurrent(x, rest[:2]),
    aten._cudnn_rnn: lambda x, weights, *_, **__: _recurrent(x, weights),
    aten._cudnn_rnn_backward: lambda x, weights, *_, **__: 2 * _recurrent(x, weights),
    aten._scaled_dot_product_flash_attention_for_cpu: lambda query, key, *_, **__: 2 * _attention(query, key),
    aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda _, q, key, *r, **o: 5 * _attention(q, key),
}
if HAS_TWO_LIBRARIES:
    FORMULAS[torch.ops.mkldnn._linear_pointwise] = lambda x, weight, *_, **__: 2 * math.prod(x) * weight[0]


def count_flops(work: Callable[[], Any]) -> int:
    """Of matrix products alone."""
    with FlopCounterMode(display=False, custom_mapping=FORMULAS) as counter:
        work()
    return counter.get_total_flops()


def peak_bytes(work: Callable[[], Any], device: str) -> int:
    """The most memory that tensors take during `work`, beyond what they took before."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        work()
    events = [
        event
        for event in profile.profiler.kineto_results.events()
        if event.name() == "[memory]" and event.device_type().name.lower() == device
    ]
    return max(itertools.accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))


def matrix_peak(device: str, dtype: torch.dtype) -> float:
    """FLOP/s of the best of a few large square products, by the faster of torch's libraries."""
    size = 8192 if device == "cuda" else 2048
    matrix = torch.randn(size, size, device=device).to(dtype)
    products = [lambda: matrix @ matrix, lambda: linear(matrix, matrix)]
    return 2 * size**3 / min(seconds(product, device) for product in products * 6)


def hardware(device: str) -> dict[str, Any]:
    found = {"processor": processor_name(), "instructions": torch.backends.cpu.get_cpu_capability()}
    found |= {"gpu": torch.cuda.get_device_name()} if device == "cuda" else {}
    return found | {"threads": torch.get_num_threads(), "torch": torch.__version__, "python": platform.python_version()}
