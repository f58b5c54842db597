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
    """The device on which a model trains, and the types of its products and weights."""

    device: torch.device
    products: torch.dtype = torch.float32
    weights: torch.dtype = torch.float32

    def random(self, *shape: int, scale: float = 1.0, dtype: torch.dtype | None = None) -> Tensor:
        """Draw normal numbers that take a gradient, by default in the type of the products."""
        return (torch.randn(shape) * scale).to(self.device, dtype or self.products).requires_grad_()


class Kernel(nn.Module, ABC):
    """A kernel has no weights, so checkpoints are the same on either path.

    Calling it runs the reference, until `choose_kernels` has seen the two forms agree on a GPU and sets `fused`.
    """

    name: ClassVar[str]  # for the log

    def __init__(self, *sizes: int) -> None:
        """Kernels of one class with equal `sizes` share their compiled programs, and so their check."""
        super().__init__()
        self.sizes = sizes
        self.fused = False

    def forward(self, first: Tensor, *inputs: Any) -> tuple[Tensor, ...]:
        return (self.fused_form if self.fused and first.is_cuda else self.reference)(first, *inputs)

    @abstractmethod
    def reference(self, *inputs: Any) -> tuple[Tensor, ...]:
        """Compute the operation in plain torch, on any device."""

    @abstractmethod
    def fused_form(self, *inputs: Any) -> tuple[Tensor, ...]:
        """Compute the same with Triton programs."""

    @abstractmethod
    def example(self, setting: Setting) -> tuple[Any, ...]:
        """Make a few rows of input, as wide as the model's, on which to compare the two forms."""


def triton_programs(operation: str) -> ModuleType:
    """Return the module `gpu/<operation>.py`. Only then is Triton imported."""
    return importlib.import_module(f"{__package__}.gpu.{operation}")


def at_least_float32(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def contiguous_copy(tensor: Tensor) -> Tensor:
    """Return a copy that is safe to write into, whereas `contiguous()` may return the tensor itself."""
    return tensor.clone(memory_format=torch.contiguous_format)
