"""The Transformer's position vectors. Each kind is added to [batch, length, dim], starting at position `first`."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FAIRSEQ_FIRST = 2  # fairseq counts positions from after the id of <pad>


def add_positions(vectors: Tensor, first: int | Tensor = 0) -> Tensor:
    """Add sinusoids, which are computed on the spot so that they extend to any length."""
    _, length, dim = vectors.shape
    rates = torch.exp(torch.arange(0, dim, 2, device=vectors.device) * (-math.log(10_000) / dim))
    angles = (torch.arange(length, device=vectors.device) + first)[:, None] * rates
    return vectors + torch.cat([angles.sin(), angles.cos()], 1)[:, :dim].to(vectors.dtype)


def add_fairseq_positions(vectors: Tensor, first: int | Tensor = 0) -> Tensor:
    """Add the sinusoids that a stock model was trained with, which have slightly other rates and a later start."""
    _, length, dim = vectors.shape
    rates = torch.exp(torch.arange(dim // 2, device=vectors.device) * (-math.log(10_000) / (dim // 2 - 1)))
    angles = (torch.arange(length, device=vectors.device) + first + FAIRSEQ_FIRST)[:, None] * rates
    return vectors + F.pad(torch.cat([angles.sin(), angles.cos()], 1), (0, dim % 2)).to(vectors.dtype)


def add_no_positions(vectors: Tensor, first: int | Tensor = 0) -> Tensor:
    return vectors


class LearnedPositions(nn.Module):
    """Positions past the table's end share its last row, so that no line is too long to translate."""

    def __init__(self, count: int, dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(count, dim) * dim**-0.5)

    def forward(self, vectors: Tensor, first: int | Tensor = 0) -> Tensor:
        positions = torch.arange(vectors.size(1), device=vectors.device) + first
        return vectors + self.weight[positions.clamp(max=len(self.weight) - 1)].to(vectors.dtype)


class RelativeBias(nn.Module):
    """T5's bias of each head on the distance between two tokens (Raffel et al. 2020).

    Half of the buckets hold one short distance each, and the others ranges that grow geometrically.
    """

    def __init__(self, buckets: int, max_distance: int, heads: int, sees_ahead: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(buckets, heads))
        self.max_distance, self.sees_ahead = max_distance, sees_ahead
        self.buckets = buckets // 2 if sees_ahead else buckets  # of each direction

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """From the positions [queries] and [keys], return [heads, queries, keys]. Keys that it cannot see get -inf."""
        ahead, distances, exact = keys > queries[:, None], (keys - queries[:, None]).abs(), self.buckets // 2
        growth = torch.log(distances.clamp(min=exact) / exact) / math.log(self.max_distance / exact)
        far = (exact + (growth * (self.buckets - exact)).long()).clamp(max=self.buckets - 1)
        buckets = torch.where(distances < exact, distances, far)
        bias = F.embedding(buckets + ahead * self.buckets if self.sees_ahead else buckets, self.weight)
        bias = bias.permute(2, 0, 1).contiguous()
        return bias if self.sees_ahead else bias.masked_fill(ahead, -torch.inf)
