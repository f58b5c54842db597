"""Weights in the form in which a search multiplies by them fastest: reordered, in bfloat16, or in int8."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_syntax.common.tensors.hardware import onednn_takes_bfloat16
from fairseq_syntax.model.kernels.products import (
    HAS_TWO_LIBRARIES,
    Linear,
    Product,
    onednn_linear,
    packing_is_faster,
    rows_for_narrow_packing,
)

TYPICAL_ROWS = 160  # a hint for the layout: 32 sentences with a beam of 5
WEIGHT_LEVELS = 127
# Inputs get seven bits, from 0 to 127, because processors without VNNI add pairs of products in 16 bits.
INPUT_ZERO, INPUT_LEVELS = 64, 63


class Packing:
    """Holds packed weights. Each is packed when it is first used, and the models themselves are left as they are."""

    def __init__(self, precision: str = "fp32") -> None:
        """`precision` is bf16, int8, or fp32, which keeps the weights' own type."""
        self.precision = precision
        self.products: dict[Hashable, Product] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make `packed` use these weights, inside this context and in this thread alone."""
        token = _IN_USE.set(self)
        try:
            yield
        finally:
            _IN_USE.reset(token)


_IN_USE: ContextVar[Packing | None] = ContextVar("the packing in use", default=None)


def packed(key: Hashable, weights: Callable[[], tuple[Tensor, Tensor | None]]) -> Product:
    """Return the map that is known as `key`. While a packing is in use, `weights` is called only the first time."""
    if (packing := _IN_USE.get()) is None:
        weight, bias = weights()
        return partial(F.linear, weight=weight, bias=bias)
    if key not in packing.products:
        packing.products[key] = pack(*weights(), packing.precision)
    return packing.products[key]


class PackableLinear(Linear):
    """A backbone's linear map, which a search can pack.

    A method's maps are not packed, since they run only once for each sentence. So they keep their precision.
    """

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return packed(self, lambda: (self.weight, self.bias))(x) if _IN_USE.get() else super().forward(x)


def pack(weight: Tensor, bias: Tensor | None, precision: str) -> Product:
    if precision == "int8":
        return Int8Product(weight, bias)
    if precision == "bf16":
        narrow = _in_own_type(weight.bfloat16(), None if bias is None else bias.bfloat16())
        return lambda x: narrow(x.bfloat16()).to(x.dtype)
    return _in_own_type(weight, bias)


def _in_own_type(weight: Tensor, bias: Tensor | None) -> Product:
    plain = partial(F.linear, weight=weight, bias=bias)
    always = packing_is_faster(weight) or (weight.is_cpu and weight.dtype == torch.bfloat16 and onednn_takes_bfloat16())
    if not (always or (rows := rows_for_narrow_packing(weight))):
        return plain
    reordered = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
    product = partial(onednn_linear, weight=reordered, bias=bias)
    return product if always else lambda x: (product if x.numel() <= rows * x.size(-1) else plain)(x)


def has_int8_products(device: torch.device) -> bool:
    return device.type == "cpu" and HAS_TWO_LIBRARIES


def quantize(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Split a weight [rows, columns] into int8 levels and a step for each row, whose product is close to it."""
    steps = weight.float().abs().amax(1).clamp(min=1e-30) / WEIGHT_LEVELS
    return (weight / steps[:, None]).round().to(torch.int8), steps


class Int8Product:
    """Each row of the input gets its own step, so a translation does not depend on the others in its batch."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        levels, self.steps = quantize(weight)
        self.weight = torch.ops.onednn.qlinear_prepack(levels.contiguous(), [TYPICAL_ROWS, weight.size(1)])
        self.zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self.bias = None if bias is None else bias.float()

    def __call__(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.size(-1)).float()
        steps = rows.abs().amax(1, keepdim=True).clamp_(min=1e-30).div_(INPUT_LEVELS)
        # Adding a half rounds to the nearest level. It goes through int32, since only that conversion is vectorized.
        levels = (rows / steps).add_(INPUT_ZERO + 0.5).int().to(torch.uint8)
        plain_output: tuple = (None, 1.0, 0, torch.float32, "none", [], "")  # no bias, scale, zero point or activation
        result = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, INPUT_ZERO, self.weight, self.steps, self.zero_points, *plain_output
        )
        result = result.mul_(steps) if self.bias is None else torch.addcmul(self.bias, result, steps, out=result)
        return result.view(*x.shape[:-1], -1).to(x.dtype)
