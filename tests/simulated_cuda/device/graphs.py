"""CUDA graphs: a capture notes the device's operations and changes nothing, and a replay runs those and no other code.

So whatever Python decided during the capture stays as it was, as on a real GPU. The simulation is harsher than one in
two ways: a graph's temporary tensors hold garbage after each replay, and it fails if an outside tensor has been freed.
"""

import weakref

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from simulated_cuda.device import tensors
from simulated_cuda.device.tensors import OPERATIONS, OWNERS, address, inside_the_device, with_device_generator

GARBAGE = 0xFF  # in every byte, which makes a float NaN


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if torch.is_tensor(leaf)]


def _aliases(tree):
    """Tensors with the same memory, whose shapes stay if the originals' change."""
    return tree_map_only(torch.Tensor, torch.Tensor.detach, tree)


class Graph:
    def __init__(self):
        self.steps, self.temporary, self.outside, self.saved = [], {}, {}, {}

    def capture_begin(self, pool=None, capture_error_mode="global"):
        assert tensors.CAPTURE is None, "another capture is under way"
        assert STREAMS[-1] is not DEFAULT_STREAM, "the default stream cannot be captured"
        tensors.CAPTURE, self.random_state, self.is_spoiled = self, tensors.GENERATOR.get_state(), False

    def refuse(self, what):
        self.is_spoiled = True
        raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({what})")

    def record(self, function, arguments, written):
        """Call the function for the sake of its results' shapes. What it writes is put back when the capture ends."""
        for tensor in _tensors(arguments):
            if address(tensor) not in self.temporary and (owner := OWNERS.get(address(tensor))):
                self.outside[address(tensor)] = weakref.ref(owner)
        for tensor in _tensors(written):
            if address(tensor) not in self.temporary and address(tensor) not in self.saved:
                self.saved[address(tensor)] = tensor.untyped_storage(), tensor.untyped_storage().clone()
        result, given = function(*arguments), set(map(address, _tensors(arguments)))
        made = {place: tensor for place, tensor in enumerate(_tensors(result)) if address(tensor) not in given}
        self.temporary |= {address(tensor): tensor.untyped_storage() for tensor in made.values()}
        if made or _tensors(written):  # a view does nothing
            self.steps.append((function, _aliases(arguments), _aliases(made)))
        return result

    def capture_end(self):
        tensors.CAPTURE = None
        tensors.GENERATOR.set_state(self.random_state)
        with inside_the_device():
            for storage, content in self.saved.values():
                storage.copy_(content)
            self.saved = {}
            self._spoil_temporaries()
        if self.is_spoiled:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")

    def replay(self):
        assert all(owner() for owner in self.outside.values()), "the graph uses a tensor that has been freed"
        OPERATIONS["replay"] += 1
        with inside_the_device(), torch.no_grad(), with_device_generator():
            for function, arguments, made in self.steps:
                results = _tensors(function(*arguments))
                for place, tensor in made.items():
                    tensor.copy_(results[place])
            self._spoil_temporaries()

    def _spoil_temporaries(self):
        for storage in self.temporary.values():
            storage.fill_(GARBAGE)


class Stream:
    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        pass

    def __enter__(self):
        STREAMS.append(self)

    def __exit__(self, *error):
        STREAMS.pop()


DEFAULT_STREAM = Stream()
STREAMS = [DEFAULT_STREAM]  # the last is the current one
