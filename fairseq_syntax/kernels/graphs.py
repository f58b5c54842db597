"""--cuda-graphs: record the launches of a forward and a backward pass once, and then replay each with one call.

A GPU finishes most of a training step's operations sooner than Python can launch them. A graph holds fixed shapes and
addresses, so lengths are rounded up to keep the shapes few, and tensors pass in and out through buffers that stay put.
"""

import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LENGTH_MULTIPLE = 8
MOST_SHAPES = 512  # each graph takes a little memory, so any further shapes run without one

Function = Callable[..., Tensor]


def round_up(tensor: Tensor, dim: int, value: float = 0) -> Tensor:
    """Pad the end of the dimension `dim` with `value`, up to a multiple of LENGTH_MULTIPLE."""
    missing = -tensor.size(dim) % LENGTH_MULTIPLE
    return F.pad(tensor, [0, 0] * (tensor.dim() - 1 - dim) + [0, missing], value=value) if missing else tensor


@dataclass
class Recording:
    """The two graphs of one shape, and the buffers that they read and write."""

    forward: torch.cuda.CUDAGraph
    backward: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    result: Tensor
    from_above: Tensor  # the result's gradient
    gradients: list[Tensor | None]  # of the inputs, and then of the weights


@dataclass
class Turn:
    """One replay of a recording. It lives as long as its place in autograd's graph."""

    recording: Recording
    is_finished: bool = False


class Graphs(nn.Module):
    """The graphs of one function. They share their memory, so a replay must finish before the next one starts."""

    def __init__(self) -> None:
        super().__init__()
        self.enabled = False
        self.recordings: dict[Hashable, Recording] = {}
        self._storage: dict[tuple[str, torch.dtype], Tensor] = {}
        self._last_turn: Callable[[], Turn | None] = lambda: None

    def __reduce__(self) -> tuple[type, tuple]:
        """A copy of the model, such as fairseq's moving average, has other weights and so starts with no graphs."""
        return Graphs, ()

    @property
    def is_active(self) -> bool:
        """A replay would call no hooks, and fairseq's search for NaNs needs them."""
        return self.enabled and torch.is_grad_enabled() and not self._forward_hooks

    def forward(self, owner: nn.Module, function: Function, *inputs: Tensor) -> Tensor:
        """Return `function(*inputs)`, which may use the weights of `owner`, and must decide nothing on the host."""
        weights = list(owner.parameters())
        is_busy = (turn := self._last_turn()) is not None and not turn.is_finished  # as in an encoder's second pass
        if is_busy or not any(tensor.requires_grad for tensor in (*inputs, *weights)):
            return function(*inputs)
        key = (
            owner.training,
            torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda"),
            *((tensor.shape, tensor.dtype, tensor.requires_grad) for tensor in inputs),
            *((weight.data_ptr(), weight.requires_grad) for weight in weights),
        )
        if key not in self.recordings:
            if len(self.recordings) >= MOST_SHAPES:
                return function(*inputs)
            self.recordings[key] = self._record(_Method(owner, function), inputs)
        turn = Turn(self.recordings[key])
        self._last_turn = weakref.ref(turn)
        return _Replay.apply(turn, *inputs, *weights)

    def _record(self, method: nn.Module, given: Sequence[Tensor]) -> Recording:
        inputs = [self._buffer(f"input {index}", tensor).copy_(tensor.detach()) for index, tensor in enumerate(given)]
        # Stand-ins share the weights' memory. The weights themselves may be tied to another stream, as under DDP.
        weights = {name: _stand_in(weight, weight) for name, weight in method.named_parameters()}
        arguments = tuple(map(_stand_in, inputs, given))
        sources = [*arguments, *weights.values()]

        def run_forward() -> tuple[Tensor, Tensor]:
            dtype, enabled = torch.get_autocast_dtype("cuda"), torch.is_autocast_enabled("cuda")
            with torch.autocast("cuda", dtype, enabled, cache_enabled=False):  # a cached cast would not be recorded
                result = torch.func.functional_call(method, weights, arguments)
            return result, self._buffer("result", result).copy_(result.detach())

        def run_backward(result: Tensor) -> tuple[Tensor, list[Tensor | None]]:
            from_above = self._buffer("from above", result)
            wanted = [index for index, source in enumerate(sources) if source.requires_grad]
            with torch.autocast("cuda", enabled=False):
                found = torch.autograd.grad(result, [sources[i] for i in wanted], from_above, allow_unused=True)
            gradients: list[Tensor | None] = [None] * len(sources)
            for index, gradient in zip(wanted, found, strict=True):
                if gradient is not None:
                    gradients[index] = self._buffer(f"gradient {index}", gradient).copy_(gradient)
            return from_above, gradients

        # Compiling and the libraries' set-up cannot be recorded, so a trial comes first, with spare random numbers.
        device = given[0].device
        stream = _recording_stream(device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream), torch.random.fork_rng([device]):
            run_backward(run_forward()[0])

        forward, backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        pool = next((recording.forward.pool() for recording in self.recordings.values()), None)
        # "thread_local" lets the data loader's and NCCL's threads go on using CUDA meanwhile.
        with torch.cuda.graph(forward, pool, stream, "thread_local"):
            result, result_buffer = run_forward()
        with torch.cuda.graph(backward, forward.pool(), stream, "thread_local"):
            from_above, gradients = run_backward(result)
        return Recording(forward, backward, inputs, result_buffer, from_above, gradients)

    def _buffer(self, name: str, like: Tensor) -> Tensor:
        """All shapes share the memory of one name. When it grows, earlier recordings keep the old memory."""
        key, size = (name, like.dtype), like.numel()
        if key not in self._storage:
            self._storage[key] = like.new_zeros(size)
        elif size > (held := len(self._storage[key])):
            self._storage[key] = like.new_zeros(max(size, 2 * held))
        return self._storage[key][:size].view(like.shape)


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def _stand_in(tensor: Tensor, original: Tensor) -> Tensor:
    return tensor.detach().requires_grad_(original.requires_grad)


class _Method(nn.Module):
    """Any function of a module as a `forward`, which is all that `functional_call` can call."""

    def __init__(self, owner: nn.Module, function: Function) -> None:
        super().__init__()
        self.owner, self.forward = owner, function


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, turn: Turn, *inputs_and_weights: Tensor) -> Tensor:
        ctx.turn = turn
        for buffer, tensor in zip(turn.recording.inputs, inputs_and_weights, strict=False):
            buffer.copy_(tensor)
        turn.recording.forward.replay()
        return turn.recording.result.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, from_above: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.turn.is_finished:
            raise RuntimeError("a CUDA graph allows one backward pass for each forward pass. Leave out --cuda-graphs.")
        ctx.turn.is_finished, recording = True, ctx.turn.recording
        recording.from_above.copy_(from_above)
        recording.backward.replay()
        count = len(recording.inputs)  # these have several types, and only tensors of one type are copied together
        return None, *_copies(recording.gradients[:count]), *_copies(recording.gradients[count:])


def _copies(tensors: Sequence[Tensor | None]) -> list[Tensor | None]:
    """Copy with a few launches instead of one for each tensor. The next replay overwrites the originals."""
    present = [tensor for tensor in tensors if tensor is not None]
    copies = iter(torch._foreach_mul(present, 1) if present else ())
    return [None if tensor is None else next(copies) for tensor in tensors]
