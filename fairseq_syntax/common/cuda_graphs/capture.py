"""Recording work as a CUDA graph."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

import torch

Work = Callable[[], object]  # it must leave its results in tensors that existed before

_TURN = threading.RLock()  # all threads share the stream, and a capture would take in another's work


@cache
def _capture_stream(device: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def on_capture_stream() -> Iterator[None]:
    """CUDA cannot capture its default stream. Work in here is ordered with all that comes before and after it."""
    outside, stream = torch.cuda.current_stream(), _capture_stream(torch.cuda.current_device())
    with _TURN:
        stream.wait_stream(outside)
        try:
            with torch.cuda.stream(stream):
                yield
        finally:
            outside.wait_stream(stream)


def capture(work: Work, pool: tuple[int, int]) -> torch.cuda.CUDAGraph:
    """Record the work without doing it. Graphs of one `pool` overwrite each other's temporary tensors."""
    graph = torch.cuda.CUDAGraph()
    with on_capture_stream(), _own_cublas_workspace(), _without_garbage_collection():
        # The data loader's thread pins memory meanwhile, which the default mode forbids.
        graph.capture_begin(pool=pool, capture_error_mode="thread_local")  # type: ignore[arg-type]
        try:
            work()
        except BaseException:
            with suppress(RuntimeError):  # the work's own error says more
                _end(graph, pool)
            raise
        _end(graph, pool)
    return graph


def is_out_of_memory(error: RuntimeError) -> bool:
    """torch's allocator has a class for this error, but the driver and the libraries have none."""
    return "out of memory" in str(error)


@contextmanager
def _own_cublas_workspace() -> Iterator[None]:
    """Make cuBLAS take its scratch memory from the graph's pool. torch frees the stream's when any graph dies."""
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Destroying an old graph would spoil the capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _end(graph: torch.cuda.CUDAGraph, pool: tuple[int, int]) -> None:
    try:
        graph.capture_end()
    except RuntimeError:
        # CUDA has given the capture up. torch's allocator and generator still take it to be under way, and the
        # generator would refuse every dropout. Another capture that ends well puts it right.
        with suppress(RuntimeError):
            torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), pool)  # type: ignore[arg-type]
            torch._C._cuda_releasePool(torch.cuda.current_device(), pool)  # type: ignore[arg-type]
        spare = torch.cuda.CUDAGraph()
        spare.capture_begin(capture_error_mode="thread_local")
        torch.zeros(1, device="cuda")
        spare.capture_end()
        raise
