"""The output layer and the label-smoothed loss in one pass, a few rows at a time."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

CHUNK_ROWS = 640
HAS_TWO_LIBRARIES = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


def smoothed_loss(
    features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, counted: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """The loss and the plain cross-entropy, summed over the rows that are `counted`.

    [rows, dim], [vocabulary, dim], [vocabulary], [rows], [rows] -> two scalars.
    As in fairseq, the right token has the probability 1 - smoothing and the others share the rest.
    """
    device = features.device.type
    autocast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    features = features.to(torch.get_autocast_dtype(device) if autocast else weight.dtype)
    return _SmoothedLoss.apply(features, weight, bias, targets, counted, smoothing, torch.is_grad_enabled())


class _SmoothedLoss(torch.autograd.Function):
    """Each chunk's gradients are taken while its logits are at hand, so none is kept or computed twice."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        counted: Tensor,
        smoothing: float,
        training: bool,
    ) -> tuple[Tensor, Tensor]:
        narrow, wide = features.dtype, torch.promote_types(features.dtype, torch.float32)  # for products, for sums
        weight, bias = weight.to(narrow), bias.to(narrow)
        floor = smoothing / (len(weight) - 1)
        peak = 1 - smoothing - floor
        cross_entropy, uniform = features.new_zeros(2, dtype=wide).unbind()
        to_features, to_weight, to_bias = [], torch.zeros_like(weight, dtype=wide), torch.zeros_like(bias, dtype=wide)
        columns = (features, targets[:, None], counted[:, None].to(wide))
        chunks = (column.chunk(math.ceil(len(features) / CHUNK_ROWS)) for column in columns)
        for rows, right, share in zip(*chunks, strict=True):
            # One buffer [rows, vocabulary] holds the logits, then their exponentials, then their gradient.
            buffer = linear(rows, weight, bias).to(wide)
            buffer -= buffer.amax(1, keepdim=True)
            right_logit, all_logits = buffer.gather(1, right), buffer.sum(1, keepdim=True)
            total = buffer.exp_().sum(1, keepdim=True)
            cross_entropy = cross_entropy + (share * (total.log() - right_logit)).sum()
            uniform = uniform + (share * (len(weight) * total.log() - all_logits)).sum()
            if training:
                buffer.mul_(share / total).sub_(floor * share).scatter_add_(1, right, -peak * share)
                to_bias += buffer.sum(0)
                buffer = buffer.to(narrow)
                to_features.append(linear(buffer, weight.T))
                if ctx.needs_input_grad[1]:  # not under --freeze-base
                    to_weight += linear(buffer.T, rows.T)
            del buffer
        if training:
            ctx.save_for_backward(torch.cat(to_features), to_weight, to_bias)
        ctx.mark_non_differentiable(cross_entropy)
        return peak * cross_entropy + floor * uniform, cross_entropy

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in ctx.saved_tensors), None, None, None, None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, outside autograd. torch gives float32 to MKL, which has half of oneDNN's speed on AMD processors."""
    if x.is_cpu and x.dtype == torch.float32 and HAS_TWO_LIBRARIES:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)
