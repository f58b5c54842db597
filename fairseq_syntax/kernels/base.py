"""What a kernel is: an operation with a fused form, and a plain reference to check that form against."""

import importlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Setting:
    """Where a model trains, and in which types."""

    device: torch.device
    products: torch.dtype = torch.float32
    weights: torch.dtype = torch.float32

    def random(self, *shape: int, scale: float = 1.0, dtype: torch.dtype | None = None) -> Tensor:
        """Normal numbers that take a gradient, by default in the type of the products."""
        return (torch.randn(shape) * scale).to(self.device, dtype or self.products).requires_grad_()


class Kernel(nn.Module, ABC):
    """A module without weights, so checkpoints are the same on either path. Calling it runs the fused form.

    Its owner calls it only while `fused` is set, which `choose_kernels` does once the two forms have agreed.
    """

    name: ClassVar[str]  # for the log
    devices: ClassVar[tuple[str, ...]] = ("cpu", "cuda")  # on which the fused form is the faster one

    def __init__(self, *sizes: int) -> None:
        """Kernels of one class with equal `sizes` share their compiled programs, and so their check."""
        super().__init__()
        self.sizes = sizes
        self.fused = False

    @abstractmethod
    def reference(self, *inputs: Any, **options: Any) -> tuple[Tensor, ...]:
        """What `forward` returns, in plain torch under autograd."""

    @abstractmethod
    def example(self, setting: Setting) -> tuple[Any, ...]:
        """A few rows of input, as wide as the model's."""


def triton_programs(operation: str, tensor: Tensor) -> ModuleType | None:
    """The file `gpu/<operation>.py` if the tensor is on a GPU. Only then is Triton imported."""
    return importlib.import_module(f"{__package__}.gpu.{operation}") if tensor.is_cuda else None


def at_least_float32(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def contiguous_copy(tensor: Tensor) -> Tensor:
    """Safe to write into. `contiguous()` may return the tensor itself."""
    return tensor.clone(memory_format=torch.contiguous_format)
