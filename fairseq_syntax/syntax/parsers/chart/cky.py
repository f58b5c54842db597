"""Inside and outside scores over binary trees. A chart is [batch, n + 1, n + 1], indexed by a span's start and end."""

import math

import torch
from torch import Tensor


def _children(chart: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """View the left and right child at each split of each span of this width: 2 x [batch, spans, width - 1]."""
    batch, size, _ = chart.shape
    shape = (batch, size - width, width - 1)
    left = chart.as_strided(shape, (size * size, size + 1, 1), 1)
    return left, chart.as_strided(shape, (size * size, size + 1, size), size + width)


def inside(s_span: Tensor, best: bool = False) -> Tensor:
    """Compute the log-sum, or the best, of the scores of the subtrees over each span, with the span's own score."""
    chart = s_span.new_full(s_span.shape, -math.inf)
    chart.diagonal(1, 1, 2).copy_(s_span.diagonal(1, 1, 2))
    for width in range(2, chart.size(1)):
        splits = torch.add(*_children(chart, width))
        below = splits.amax(-1) if best else splits.logsumexp(-1)
        chart.diagonal(width, 1, 2).copy_(below + s_span.diagonal(width, 1, 2))
    return chart


def outside(s_span: Tensor, inner: Tensor, lengths: Tensor, best: bool = False) -> Tensor:
    """Compute the log-sum, or the best, of the scores outside each span, less the whole sentence's inside score.

    The span's own score is left out.
    So inside plus outside is the span's log posterior or, for `best`, minus its gap to the best tree.
    """
    combine = torch.maximum if best else torch.logaddexp
    rows = torch.arange(len(lengths))
    chart = torch.full_like(inner, -math.inf)
    chart[rows, 0, lengths] = -inner[rows, 0, lengths]
    for width in range(chart.size(1) - 1, 1, -1):
        parent = (chart.diagonal(width, 1, 2) + s_span.diagonal(width, 1, 2))[..., None]
        for child, sibling in zip(_children(chart, width), reversed(_children(inner, width)), strict=True):
            child.copy_(combine(child, parent + sibling))
    return chart
