"""--kernels: each fused form is checked on the user's device before training relies on it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.kernels.base import Kernel, Setting, at_least_float32

logger = logging.getLogger(__name__)

MODES = ("auto", "fused", "plain")
# The most that a result or a gradient may differ, as a share of its norm. float32 leaves room for TensorFloat-32.
TOLERANCES = {torch.float64: 1e-8, torch.float32: 3e-3, torch.float16: 1e-2, torch.bfloat16: 5e-2}


def choose_kernels(modules: Iterable[nn.Module], mode: str, setting: Setting) -> None:
    """Switch on the fused form of each kernel in these modules that the mode asks for and that passes its check."""
    alike: dict[tuple[str, tuple[int, ...]], list[Kernel]] = defaultdict(list)
    for module in (part for whole in modules for part in whole.modules()):
        if isinstance(module, Kernel) and setting.device.type == "cuda":
            alike[module.name, module.sizes].append(module)
    for (name, _), kernels in alike.items():
        wanted = mode != "plain"
        fault = find_fault(kernels[0], setting) if wanted else None
        if fault and mode == "fused":
            raise InputError(f"the fused {name} {fault}. Give --kernels auto or plain.")
        if fault:
            logger.warning("the fused %s %s, so it takes the plain path", name, fault)
        for kernel in kernels:
            kernel.fused = wanted and not fault
    fused = dict.fromkeys(name for (name, _), kernels in alike.items() if kernels[0].fused)
    logger.info("--kernels %s: fused are %s", mode, ", ".join(fused) or "none")


def find_fault(kernel: Kernel, setting: Setting) -> str | None:
    """Say what is wrong with the fused form on this device, as the end of a sentence, or return None."""
    try:
        error = relative_error(kernel, setting)
    except Exception as failure:  # Triton, its compiler and the driver each have their own kinds
        return f"does not run here ({type(failure).__name__}: {' '.join(str(failure).split())[-300:]})"
    if not error <= TOLERANCES[setting.products]:  # a NaN fails too
        return f"differs from its reference by {error:.1e}"
    return None


def relative_error(kernel: Kernel, setting: Setting) -> float:
    """Return the fused form's largest relative error in any result or gradient of the kernel's example.

    Training's random numbers are left untouched.
    """
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(1)
        inputs = kernel.example(setting)
        found = _results_and_gradients(kernel.fused_form, inputs)
        expected = _results_and_gradients(kernel.reference, [_widened(value) for value in inputs])
    errors = [(ours - theirs).norm() / theirs.norm() for ours, theirs in zip(found, expected, strict=True)]
    return torch.stack(errors).max().item()


def _takes_gradient(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _widened(value: Any) -> Any:
    return value.detach().to(at_least_float32(value.dtype)).requires_grad_() if _takes_gradient(value) else value


def _results_and_gradients(function: Callable[..., tuple[Tensor, ...]], inputs: Iterable[Any]) -> list[Tensor]:
    results = function(*inputs)
    torch.default_generator.manual_seed(2)  # both forms get the same gradients from above
    total = torch.stack([(result * torch.randn(result.shape).to(result.device)).sum() for result in results]).sum()
    gradients = torch.autograd.grad(total, [value for value in inputs if _takes_gradient(value)])
    return [tensor.detach() for tensor in (*results, *gradients)]
