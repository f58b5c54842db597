"""CUDA graphs. A replay repeats the recorded operations on the recorded tensors, and runs no other Python."""

from contextlib import contextmanager

import torch

from cuda.simulated.tensors import OPERATIONS, RECORDING, WAITS, inside_the_device


class Graph:
    def __init__(self):
        self.launches = []

    def pool(self):
        return None

    def replay(self):
        OPERATIONS["graph"] += 1
        with inside_the_device():
            for launch in self.launches:
                launch()


@contextmanager
def record(graph, *_):
    """Recording launches nothing and draws no random number. CUDA refuses to wait for the device meanwhile."""
    operations, waits = OPERATIONS.copy(), WAITS.total()
    RECORDING.append(graph.launches)
    try:
        with torch.random.fork_rng([]):
            yield
    finally:
        RECORDING.pop()
    if WAITS.total() > waits or OPERATIONS["cudnn"] > operations["cudnn"]:
        raise RuntimeError("a graph was to hold a wait for the device, or a call of cuDNN")
    OPERATIONS.clear()
    OPERATIONS.update(operations)
