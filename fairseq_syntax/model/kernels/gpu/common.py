"""What the programs share."""

from typing import Any

import triton
import triton.language as tl


def launch(program: Any, grid: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
    """Every launch goes through here, so that tests can count, interpret or compile it."""
    program[grid](*arguments, **constants)


@triton.jit
def load(pointers: tl.tensor, inside: tl.tensor) -> tl.tensor:
    """Load numbers as float32, with zeros where `inside` is false."""
    return tl.load(pointers, mask=inside, other=0.0).to(tl.float32)


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1
