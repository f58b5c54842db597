"""What else a machine with a GPU has: torch's answers about it, cuDNN's recurrent layers, and Triton's launches."""

from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace
from unittest import mock

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from cuda.simulated.tensors import OPERATIONS, Allocator, OnDevice, held, inside_the_device
from fairseq_syntax.kernels.gpu import common

ANSWERS = {
    "is_available": True,
    "is_bf16_supported": True,
    "is_current_stream_capturing": False,
    "device_count": 1,
    "current_device": 0,
    "get_device_name": "simulated",
    "get_device_capability": (9, 0),
    "get_device_properties": SimpleNamespace(name="simulated", major=9, minor=0, total_memory=2**33),
    "max_memory_allocated": 0,
    "get_rng_state": torch.zeros(1),
} | dict.fromkeys(
    ["_lazy_init", "set_device", "set_rng_state", "synchronize", "reset_peak_memory_stats", "set_sync_debug_mode"]
)


def interpret(program, grid, arguments, constants):
    program[grid](*arguments, **constants)


def skip(program, grid, arguments, constants):
    """For counting. The results hold no meaning."""


@contextmanager
def simulated_gpu(run_program=interpret):
    def launch(program, grid, *arguments, **constants):
        for tensor in filter(torch.is_tensor, arguments):
            assert isinstance(tensor, OnDevice), f"{program} was given a tensor on the host"
            assert tensor.is_contiguous(), f"{program} was given a tensor with gaps"
        OPERATIONS["triton"] += 1
        with inside_the_device():
            run_program(program, grid, held(arguments), constants)

    patches = [(torch.cuda, name, lambda *_, answer=answer, **__: answer) for name, answer in ANSWERS.items()]
    patches += [(torch._VF, name, partial(_recurrent_layer, getattr(torch, name))) for name in ("lstm", "gru")]
    patches += [(torch, name, partial(_from_data, getattr(torch, name))) for name in ("tensor", "as_tensor")]
    patches += [(common, "launch", launch), (torch.nn.RNNBase, "flatten_parameters", lambda self: None)]
    patches += [
        (torch.Tensor, "new_tensor", lambda self, data: torch.tensor(data, dtype=self.dtype, device=self.device))
    ]
    patches += [(torch.Tensor, "pin_memory", lambda self, *_: self)]
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.enter_context(Allocator())
        yield


def _from_data(make, *args, device=None, **options):
    """These copy to the device below the level at which it is simulated."""
    return make(*args, **options) if device is None else make(*args, **options).to(device)


def _recurrent_layer(layer, *arguments):
    """One operation each way, as with cuDNN, to which autocast gives float16."""
    leaves, structure = tree_flatten(arguments)
    tensors = list(filter(torch.is_tensor, leaves))
    if not any(tensor.is_cuda for tensor in tensors):
        return layer(*arguments)
    tensors = [tensor.half() for tensor in tensors] if torch.is_autocast_enabled("cuda") else tensors
    if len({(tensor.device, tensor.dtype) for tensor in tensors}) > 1:
        raise RuntimeError("cuDNN was given tensors of several devices or types")

    def call(*given):
        values = iter(given)
        return layer(*tree_unflatten([next(values) if torch.is_tensor(leaf) else leaf for leaf in leaves], structure))

    return _Cudnn.apply(call, *tensors)


class _Cudnn(torch.autograd.Function):
    @staticmethod
    def forward(ctx, call, *tensors):
        OPERATIONS["cudnn"] += 1
        ctx.dtype = tensors[0].dtype
        with inside_the_device(), torch.enable_grad():
            ctx.inputs = [tensor.detach().float().requires_grad_() for tensor in held(tensors)]
            ctx.results = tree_leaves(call(*ctx.inputs))
            return tuple(OnDevice(result.detach().to(ctx.dtype)) for result in ctx.results)

    @staticmethod
    def backward(ctx, *from_above):
        OPERATIONS["cudnn"] += 1
        with inside_the_device():
            gradients = torch.autograd.grad(ctx.results, ctx.inputs, [part.float() for part in held(from_above)])
            return None, *(OnDevice(gradient.to(ctx.dtype)) for gradient in gradients)
