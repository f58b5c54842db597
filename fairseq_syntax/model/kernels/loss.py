"""The output layer and the label-smoothed loss in one pass, a few rows at a time."""

import math
from typing import Any

import torch
from torch import Tensor

from fairseq_syntax.model.kernels.base import Kernel, Setting, at_least_float32, triton_programs
from fairseq_syntax.model.kernels.products import add_linear, linear

CHUNK_ROWS = 640  # on a CPU
CHUNK_LOGITS = 2**27  # on a GPU, which so few rows would leave idle


def smoothed_loss(
    features: Tensor,
    weight: Tensor,
    bias: Tensor,
    targets: Tensor,
    counted: Tensor,
    smoothing: float,
    fused: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return the loss and the plain cross-entropy, summed over the rows that are `counted`.

    [rows, dim], [vocabulary, dim], [vocabulary], [rows], [rows] -> two scalars.
    As in fairseq, the right token has the probability 1 - smoothing and the others share the rest.
    """
    device = features.device.type
    autocast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    features = features.to(torch.get_autocast_dtype(device) if autocast else weight.dtype)
    return _SmoothedLoss.apply(features, weight, bias, targets, counted, smoothing, torch.is_grad_enabled(), fused)


class SmoothedLoss(Kernel):
    """The loss goes chunk by chunk on both paths. The fused path scores each chunk in one Triton program."""

    name = "loss"

    def __init__(self, vocabulary: int) -> None:
        super().__init__(vocabulary)
        self.vocabulary = vocabulary

    def reference(self, *inputs: Any) -> tuple[Tensor, Tensor]:
        return smoothed_loss(*inputs)

    def fused_form(self, *inputs: Any) -> tuple[Tensor, Tensor]:
        return smoothed_loss(*inputs, fused=True)  # type: ignore[misc]

    def example(self, setting: Setting) -> tuple[Any, ...]:
        targets, counted = torch.tensor([0, self.vocabulary - 1, 1]), torch.tensor([True, True, False])
        layer = setting.random(self.vocabulary, 8), setting.random(self.vocabulary)
        return setting.random(3, 8), *layer, targets.to(setting.device), counted.to(setting.device), 0.1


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
        fused: bool,
    ) -> tuple[Tensor, Tensor]:
        narrow, wide = features.dtype, at_least_float32(features.dtype)  # for products, for sums
        weight, bias, shares = weight.to(narrow), bias.to(narrow), counted.to(wide)
        floor = smoothing / (len(weight) - 1)  # every token's probability, to which the right one adds `peak`
        peak = 1 - smoothing - floor
        score = triton_programs("loss").score_chunk if fused else score_chunk
        surprises = features.new_empty(len(features), 2, dtype=wide)
        to_features, to_weight, to_bias = [], torch.zeros_like(weight, dtype=wide), torch.zeros_like(bias, dtype=wide)
        most = max(CHUNK_LOGITS // len(weight), 1) if features.is_cuda else CHUNK_ROWS
        size = math.ceil(len(features) / math.ceil(len(features) / most))  # so that the chunks are even
        for first in range(0, len(features), size):
            rows = features[first : first + size]
            to_logits = score(linear(rows, weight, bias), targets, shares, surprises, first, floor, peak)
            if training:
                to_bias += to_logits.sum(0, dtype=wide)
                to_logits = to_logits.to(narrow)
                to_features.append(linear(to_logits, weight.T))
                if ctx.needs_input_grad[1]:  # not under --freeze-base
                    add_linear(to_weight, to_logits.T, rows.T)
            del to_logits
        if training:
            ctx.save_for_backward(torch.cat(to_features), to_weight, to_bias)
        cross_entropy, uniform = (surprises * shares[:, None]).sum(0).unbind()
        cross_entropy = cross_entropy.clone()
        ctx.mark_non_differentiable(cross_entropy)
        return peak * cross_entropy + floor * uniform, cross_entropy

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in ctx.saved_tensors), None, None, None, None, None


def score_chunk(
    logits: Tensor, targets: Tensor, shares: Tensor, surprises: Tensor, first: int, floor: float, peak: float
) -> Tensor:
    """Return the gradient of `logits` [chunk, vocabulary], which may be overwritten. They start at the row `first`.

    A row of `surprises` gets the negative log-probability of the right token, and the sum of those of all tokens.
    """
    rows = slice(first, first + len(logits))
    right, share = targets[rows, None], shares[rows, None]
    buffer = logits.to(surprises.dtype)
    chosen, total, largest = buffer.gather(1, right), buffer.sum(1, keepdim=True), buffer.amax(1, keepdim=True)
    torch.softmax(buffer, 1, out=buffer)
    # The largest probability gives the softmax's denominator, which spares a second exponential of every logit.
    log_total = largest - buffer.amax(1, keepdim=True).log()
    surprises[rows] = torch.cat([log_total - chosen, buffer.size(1) * log_total - total], 1)
    torch.addcmul(-floor * share, buffer, share, out=buffer)
    return buffer.scatter_add_(1, right, -peak * share)
