"""The two ways in which syntax enters the plain model. Both start at exactly no effect."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.model.kernels.dropout import Dropout
from fairseq_syntax.model.method import EncoderInput


def normalize(vectors: Tensor) -> Tensor:
    """Apply a layer norm that has no weights."""
    return F.layer_norm(vectors, vectors.shape[-1:])


class Addition(nn.Module):
    """Computes plain + gain * rms(plain) * dropout(layer_norm(W syntax + b)), with a gain that starts at zero.

    The norm makes the size of a method's output irrelevant, so no method needs a scale. The factor rms(plain) makes
    the gain a share of the plain vector. Without it, Adam's first steps would already bury small embeddings.
    """

    def __init__(self, syntax_dim: int, dim: int, dropout: float) -> None:
        super().__init__()
        self.projection = nn.Linear(syntax_dim, dim)
        nn.init.zeros_(self.projection.bias)
        self.dropout = Dropout(dropout)
        self.gain = nn.Parameter(torch.zeros(dim))

    def forward(self, plain: Tensor, syntax: Tensor) -> Tensor:
        """[batch, tokens, dim], [batch, tokens, syntax_dim] -> [batch, tokens, dim]"""
        size = plain.detach().float().square().mean(2, keepdim=True).sqrt()  # [batch, tokens, 1]
        normalized = normalize(self.projection(syntax))
        return plain + (self.dropout(normalized) * self.gain * size).to(plain.dtype)


class FactorGate(nn.Module):
    """Factors on attention logits become 1 + gate * (factors - 1), with a gate that starts at zero.

    Each token has its own gate, a linear map of its embedding. One number for all would open too slowly.
    """

    def __init__(self, embed_dim: int) -> None:
        super().__init__()
        self.gain, self.bias = nn.Parameter(torch.zeros(embed_dim)), nn.Parameter(torch.zeros(1))

    def forward(self, output: EncoderInput) -> EncoderInput:
        """Gate the factors that `output` puts on the decoder's attention or on self-attention.

        Its vectors are still the plain embeddings.
        """
        gates = normalize(output.vectors) @ self.gain + self.bias  # [batch, tokens]
        gated = EncoderInput(output.vectors, output.lengths)
        if output.weights is not None:
            gated.weights = 1 + gates * (output.weights - 1)
        if output.self_weights is not None:
            gated.self_weights = 1 + gates[:, None, :, None] * (output.self_weights - 1)
        return gated


def change(after: Tensor, before: Tensor) -> Tensor:
    """Subtract a method's input from its output: [..., any width], [..., dim] -> [..., that width].

    Most methods return the vectors with more appended or added. The plain model has them already.
    """
    return after - F.pad(before, (0, after.size(-1) - before.size(-1)))
