"""What else a machine with a GPU has: torch's answers about it, cuDNN's recurrent layers, and Triton's launches."""

from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest import mock

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from fairseq_syntax.model.kernels.gpu import common
from simulated_cuda.device import graphs, tensors
from simulated_cuda.device.tensors import GENERATOR, OPERATIONS, Allocator, OnDevice, execute, held, inside_the_device

ANSWERS = {
    "is_available": True,
    "is_bf16_supported": True,
    "device_count": 1,
    "current_device": 0,
    "get_device_name": "simulated",
    "get_device_capability": (9, 0),
    "get_device_properties": SimpleNamespace(name="simulated", major=9, minor=0, total_memory=2**33),
    "max_memory_allocated": 0,
    "memory_reserved": 0,
    "memory_summary": "",
    "graph_pool_handle": (0, 1),
} | dict.fromkeys(["_lazy_init", "set_device", "synchronize", "reset_peak_memory_stats", "empty_cache"])
ALLOCATOR_CALLS = ("endAllocateToPool", "releasePool", "clearCublasWorkspaces")
FUNCTIONS = {
    "device": nullcontext,
    "CUDAGraph": graphs.Graph,
    "Stream": graphs.Stream,
    "stream": lambda stream: stream,
    "current_stream": lambda: graphs.STREAMS[-1],
    "is_current_stream_capturing": lambda: tensors.CAPTURE is not None,
    "manual_seed": GENERATOR.manual_seed,
    "manual_seed_all": GENERATOR.manual_seed,
    "get_rng_state": lambda device=None: GENERATOR.get_state(),
    "set_rng_state": lambda state, device=None: GENERATOR.set_state(state),
    "set_sync_debug_mode": lambda mode: setattr(tensors, "WARNS_OF_WAITS", mode == "warn"),
    "ByteTensor": lambda size: torch.zeros(size, dtype=torch.uint8, device="cuda"),
    "DoubleTensor": lambda size: torch.zeros(size, dtype=torch.double, device="cuda"),
}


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
            execute(lambda *values: run_program(program, grid, values, constants), held(arguments), held(arguments))

    patches = [(torch.cuda, name, lambda *_, answer=answer, **__: answer) for name, answer in ANSWERS.items()]
    patches += [(torch.cuda, name, function) for name, function in FUNCTIONS.items()]
    patches += [(torch._C, f"_cuda_{name}", lambda *_: None) for name in ALLOCATOR_CALLS]
    patches += [(torch.distributed, "all_reduce", partial(_all_reduce, torch.distributed.all_reduce))]
    patches += [(torch._VF, name, partial(_recurrent_layer, getattr(torch, name))) for name in ("lstm", "gru")]
    patches += [(torch, name, partial(_from_data, getattr(torch, name))) for name in ("tensor", "as_tensor")]
    patches += [(common, "launch", launch), (torch.nn.RNNBase, "flatten_parameters", lambda self: None)]
    patches += [
        (torch.Tensor, "new_tensor", lambda self, data: torch.tensor(data, dtype=self.dtype, device=self.device))
    ]
    patches += [(torch.Tensor, "pin_memory", lambda self, *_: self)]
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch, create=True))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.enter_context(Allocator())
        yield


def _from_data(make, *args, device=None, **options):
    """These copy to the device below the level at which it is simulated."""
    return make(*args, **options) if device is None else make(*args, **options).to(device)


def _all_reduce(all_reduce, tensor, *args, **options):
    OPERATIONS["all_reduce"] += 1
    with inside_the_device():
        return all_reduce(held(tensor), *args, **options)


def _recurrent_layer(layer, *arguments):
    """One operation each way, as with cuDNN, to which autocast gives float16."""
    leaves, structure = tree_flatten(arguments)
    inputs = list(filter(torch.is_tensor, leaves))
    if not any(tensor.is_cuda for tensor in inputs):
        return layer(*arguments)
    inputs = [tensor.half() for tensor in inputs] if torch.is_autocast_enabled("cuda") else inputs
    if len({(tensor.device, tensor.dtype) for tensor in inputs}) > 1:
        raise RuntimeError("cuDNN was given tensors of several devices or types")

    others = [None if torch.is_tensor(leaf) else leaf for leaf in leaves]  # so that a graph keeps no tensor alive

    def call(*given):
        values = iter(given)
        return layer(*tree_unflatten([next(values) if leaf is None else leaf for leaf in others], structure))

    return _Cudnn.apply(call, *inputs)


class _Cudnn(torch.autograd.Function):
    @staticmethod
    def forward(ctx, call, *inputs):
        dtype, reserve = inputs[0].dtype, {}  # the reserve is what cuDNN keeps for the backward pass

        def forward(*values):
            with torch.enable_grad():
                reserve["inputs"] = [tensor.detach().float().requires_grad_() for tensor in values]
                reserve["results"] = tree_leaves(call(*reserve["inputs"]))
            return [result.detach().to(dtype, copy=True) for result in reserve["results"]]

        def backward(*from_above):
            gradients = torch.autograd.grad(reserve["results"], reserve["inputs"], [g.float() for g in from_above])
            return [gradient.to(dtype, copy=True) for gradient in gradients]

        ctx.differentiate = backward
        return _launch_cudnn(forward, inputs)

    @staticmethod
    def backward(ctx, *from_above):
        return None, *_launch_cudnn(ctx.differentiate, from_above)


def _launch_cudnn(function, inputs):
    OPERATIONS["cudnn"] += 1
    with inside_the_device():
        return tuple(map(OnDevice, execute(function, held(inputs))))
