"""Dropout, the residual sum and the layer norm. A program does one row forward, and a few rows backward."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fairseq_syntax.kernels.gpu import common
from fairseq_syntax.kernels.gpu.common import load
from fairseq_syntax.kernels.residual_norm import EPSILON

BACKWARD_ROWS = 16  # each program sums the gradients of the norm's weights over this many rows


def forward(residual: Tensor, x: Tensor, weight: Tensor, bias: Tensor, rate: float, seed: int) -> tuple[Tensor, Tensor]:
    total, normalized = (torch.empty_like(x, dtype=weight.dtype) for _ in range(2))
    arguments = residual, x, weight, bias, total, normalized, float(rate), seed
    common.launch(_forward, (x.numel() // len(weight),), *arguments, **_constants(weight))
    return total, normalized


def backward(
    total: Tensor,
    weight: Tensor,
    to_total: Tensor | None,
    to_normalized: Tensor,
    residual_dtype: torch.dtype,
    x_dtype: torch.dtype,
    rate: float,
    seed: int,
) -> tuple[Tensor, ...]:
    """Return the gradients of the residual, of x, and of the norm's weight and bias."""
    rows = total.numel() // len(weight)
    programs = -(-rows // BACKWARD_ROWS)
    to_residual, to_x = (torch.empty_like(total, dtype=dtype) for dtype in (residual_dtype, x_dtype))
    partial_sums = total.new_empty(programs, 2, len(weight), dtype=torch.float32)
    # A missing gradient is one with no rows, so that the program that was checked serves both cases.
    given = total, weight, total if to_total is None else to_total.contiguous(), to_normalized.contiguous()
    arguments = *given, to_residual, to_x, partial_sums, float(rate), seed, rows, 0 if to_total is None else rows
    common.launch(_backward, (programs,), *arguments, ROWS=BACKWARD_ROWS, **_constants(weight))
    return to_residual, to_x, *partial_sums.sum(0).to(weight.dtype)


def _constants(weight: Tensor) -> dict[str, float]:
    return {"DIM": len(weight), "BLOCK": 1 << (len(weight) - 1).bit_length(), "EPS": EPSILON}


@triton.jit
def _dropout(x: tl.tensor, places: tl.tensor, rate: float, seed: int) -> tl.tensor:
    return tl.where(tl.rand(seed, places.to(tl.int32)) >= rate, x / (1 - rate), 0.0)


@triton.jit
def _standardize(x: tl.tensor, inside: tl.tensor, DIM: tl.constexpr, EPS: tl.constexpr):  # type: ignore[no-untyped-def]
    """Return the row with mean 0 and variance 1, and the factor that gave it that variance."""
    centered = tl.where(inside, x - tl.sum(x, 0) / DIM, 0.0)
    factor = 1 / tl.sqrt(tl.sum(centered * centered, 0) / DIM + EPS)
    return centered * factor, factor


@triton.jit(do_not_specialize=["seed"])
def _forward(
    residual: tl.tensor,
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    total: tl.tensor,
    normalized: tl.tensor,
    rate: float,
    seed: int,
    DIM: tl.constexpr,
    BLOCK: tl.constexpr,
    EPS: tl.constexpr,
) -> None:
    units = tl.arange(0, BLOCK)
    inside, places = units < DIM, tl.program_id(0).to(tl.int64) * DIM + units
    row_total = load(residual + places, inside) + _dropout(load(x + places, inside), places, rate, seed)
    tl.store(total + places, row_total, mask=inside)
    standard, _ = _standardize(row_total, inside, DIM, EPS)
    tl.store(normalized + places, standard * load(weight + units, inside) + load(bias + units, inside), mask=inside)


@triton.jit(do_not_specialize=["seed", "rows", "to_total_rows"])
def _backward(
    total: tl.tensor,
    weight: tl.tensor,
    to_total: tl.tensor,
    to_normalized: tl.tensor,
    to_residual: tl.tensor,
    to_x: tl.tensor,
    partial_sums: tl.tensor,
    rate: float,
    seed: int,
    rows: int,
    to_total_rows: int,
    ROWS: tl.constexpr,
    DIM: tl.constexpr,
    BLOCK: tl.constexpr,
    EPS: tl.constexpr,
) -> None:
    program, units = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    gains = load(weight + units, units < DIM)
    to_weight, to_bias = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for offset in range(ROWS):
        row = program * ROWS + offset
        inside, places = units < tl.where(row < rows, DIM, 0), row * DIM + units
        standard, factor = _standardize(load(total + places, inside), inside, DIM, EPS)
        from_above = load(to_normalized + places, inside)
        to_weight += from_above * standard
        to_bias += from_above
        to_standard = from_above * gains
        to_row = (to_standard - (tl.sum(to_standard, 0) + standard * tl.sum(to_standard * standard, 0)) / DIM) * factor
        to_row += load(to_total + places, units < tl.where(row < to_total_rows, DIM, 0))
        tl.store(to_residual + places, to_row, mask=inside)
        tl.store(to_x + places, _dropout(to_row, places, rate, seed), mask=inside)
    tl.store(partial_sums + program * 2 * DIM + units, to_weight, mask=units < DIM)
    tl.store(partial_sums + (program * 2 + 1) * DIM + units, to_bias, mask=units < DIM)
