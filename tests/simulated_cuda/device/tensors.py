"""The device's tensors, its rules, and its log of what ran on it and of when the host had to wait."""

import sys
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager, nullcontext
from weakref import WeakValueDictionary

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from simulated_cuda.device.cuda_only import REPLACEMENTS

aten = torch.ops.aten
DEVICE = torch.device("cuda", 0)
OPERATIONS, WAITS = Counter(), Counter()
GENERATOR = torch.Generator()  # the device's own random numbers
OWNERS = WeakValueDictionary()  # by address, an object that lives as long as a tensor on the device has that memory
CAPTURE = None  # the graph that is being captured
WARNS_OF_WAITS = False

LAUNCH_NOTHING = {"detach", "lift_fresh", "_unsafe_view", "unsafe_split", "unsafe_split_with_sizes"}
LAUNCH_NOTHING |= {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
TAKE_HOST_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}
# Their result, or its shape, depends on values that are on the device.
READ_VALUES = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "_unique2", "unique_dim", "bincount"}


class Owner:
    pass


def address(held):
    return held.untyped_storage()._cdata


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, held.shape, device=DEVICE, **layout)
        tensor.held, tensor.owner = held, OWNERS.setdefault(address(held), Owner())
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})

    def __repr__(self):
        return f"OnDevice({self.held})"

    def __format__(self, specification):
        return format(self.cpu(), specification)

    def tolist(self):
        return self.cpu().tolist()

    def __tensor_flatten__(self):  # with these two, `Module.to` keeps each parameter's identity
        return ["held"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return OnDevice(parts["held"])


class Allocator(TorchDispatchMode):
    """Catches the calls that make a tensor on the device from none that is on it."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})


def held(tree):
    return tree_map_only(OnDevice, lambda tensor: tensor.held, tree)


@contextmanager
def inside_the_device():
    """For work on held values, which is neither counted nor cast."""
    with _disable_current_modes(), torch._C._DisableAutocast():
        yield


@contextmanager
def with_device_generator():
    on_host = torch.get_rng_state()
    torch.set_rng_state(GENERATOR.get_state())
    try:
        yield
    finally:
        GENERATOR.set_state(torch.get_rng_state())
        torch.set_rng_state(on_host)


def execute(function, arguments, written=()):
    """Everything that the device computes goes through here, on held values. `written` are changed in place."""
    return CAPTURE.record(function, arguments, written) if CAPTURE else function(*arguments)


def run(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    from_device = any(isinstance(tensor, OnDevice) for tensor in tensors)
    to_device = from_device if kwargs.get("device") is None else kwargs["device"].type == "cuda"
    if not (from_device or to_device):
        return operation(*args, **kwargs)
    name = operation.overloadpacket.__name__
    if name == "copy_":
        from_device, to_device = isinstance(args[1], OnDevice), isinstance(args[0], OnDevice)
    if _waits(name, args, kwargs, tensors, from_device, to_device):
        if CAPTURE:
            CAPTURE.refuse(name)
        WAITS[name] += 1
        if WARNS_OF_WAITS:
            warnings.warn("called a synchronizing CUDA operation", stacklevel=_depth_of_caller())
    if not operation.is_view and name not in LAUNCH_NOTHING:
        OPERATIONS[name] += 1

    on_host = {"device": torch.device("cpu")} if "device" in kwargs else {}
    if CAPTURE:  # a number on the host goes into the graph as it is now
        args, kwargs = tree_map_only(lambda leaf: type(leaf) is torch.Tensor, torch.clone, (args, kwargs))
    compute, values = REPLACEMENTS.get(operation, operation), (held(args), held(kwargs) | on_host)
    is_random = torch.Tag.nondeterministic_seeded in operation.tags
    with torch._C._DisableAutocast(), with_device_generator() if is_random else nullcontext():
        if torch.Tag.inplace_view in operation.tags:
            result = compute(*values[0], **values[1])
        else:
            result = execute(
                lambda args, kwargs: compute(*args, **kwargs), values, CAPTURE and _written(operation, *values)
            )
    if name == "copy_":
        return args[0]
    if not to_device or result is None:
        return result
    result = tree_map_only(torch.Tensor, OnDevice, result)
    return return_and_correct_aliasing(operation, args, kwargs, result) if from_device else result


def _depth_of_caller():
    """Count the frames up to the code that called torch."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(1))]
    return next(
        depth for depth, name in enumerate(files, 1) if "/torch/" not in name and "/simulated_cuda/device/" not in name
    )


def _written(operation, args, kwargs):
    declared = operation._schema.arguments
    given = dict(zip((argument.name for argument in declared), args, strict=False)) | kwargs
    return [given.get(each.name) for each in declared if each.alias_info and each.alias_info.is_write]


def _waits(name, args, kwargs, tensors, from_device, to_device):
    """Whether CUDA would make the host wait. Raises if it would refuse the call."""
    if name in ("copy_", "_to_copy"):
        if name == "copy_" and not from_device and not args[1].dim():  # filling with a number
            return False
        non_blocking = kwargs.get("non_blocking") or (name == "copy_" and len(args) > 2 and args[2])
        return from_device != to_device and not (non_blocking and CAPTURE is None)
    has_host_tensors = from_device and any(not isinstance(tensor, OnDevice) and tensor.dim() for tensor in tensors)
    if name in TAKE_HOST_INDICES and isinstance(args[0], OnDevice):
        return has_host_tensors or any(index is not None and index.dtype == torch.bool for index in args[1])
    if has_host_tensors:
        raise RuntimeError(f"{name} expected all tensors to be on the same device, but found cuda:0 and cpu")
    return name in READ_VALUES
