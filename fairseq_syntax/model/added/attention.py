"""Turns the states at a method's own positions, such as a forest's symbols, back into one vector for each token."""

import math

import torch
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import length_mask, span_mask
from fairseq_syntax.model.added.gates import normalize
from fairseq_syntax.model.method import EncoderInput

HEADS, KEY_DIM = 4, 32


class SpanAttention(nn.Module):
    """Each token attends to the positions whose span holds it.

    The positions' weights multiply the logits, as in SoA.
    """

    def __init__(self, token_dim: int, position_dim: int) -> None:
        super().__init__()
        self.heads = math.gcd(HEADS, position_dim)  # each head reads its own slice of the states
        self.to_queries = nn.Linear(token_dim, self.heads * KEY_DIM)
        self.to_keys = nn.Linear(position_dim, self.heads * KEY_DIM)

    def forward(self, tokens: EncoderInput, positions: EncoderInput) -> Tensor:
        """Let the tokens' states attend to the positions' states, and return [batch, tokens, position_dim]."""
        # The states are normalized, because a recurrent encoder's states start too small to tell positions apart.
        states, values = normalize(tokens.vectors), normalize(positions.vectors)
        logits = self._split(self.to_queries(states)) @ self._split(self.to_keys(values)).mT / math.sqrt(KEY_DIM)
        if positions.weights is not None:
            # A factor does nothing to logits near zero, where they start. So each head has an offset: 1, 2, 4 and 8.
            offsets = 2 ** torch.arange(self.heads, device=logits.device)[:, None, None]
            logits = (logits + offsets) * positions.weights[:, None, None]
        logits = logits.masked_fill(~_visible(positions, tokens)[:, None], -torch.inf)
        attention = logits.softmax(-1).to(values.dtype)  # [batch, heads, tokens, positions]
        return (attention @ self._split(values)).transpose(1, 2).flatten(2)

    def _split(self, vectors: Tensor) -> Tensor:
        """[batch, length, dim] -> [batch, heads, length, dim / heads]"""
        return vectors.unflatten(2, (self.heads, -1)).transpose(1, 2)


def _visible(positions: EncoderInput, tokens: EncoderInput) -> Tensor:
    """Mark the positions that each token sees: [batch, tokens, positions].

    A token that lies in no span, as padding does, sees all of its sentence.
    """
    count, width = tokens.vectors.size(1), positions.vectors.size(1)
    present = length_mask(positions.lengths, width)[:, None]
    if positions.spans is not None:
        holding = span_mask(positions.spans, count).mT & present
    else:
        # Without spans, positions match tokens one to one if they are as many. Otherwise a token sees all of them.
        is_aligned = (positions.lengths == tokens.lengths)[:, None, None]
        holding = torch.eye(count, width, dtype=torch.bool, device=present.device) & is_aligned & present
    return torch.where(holding.any(2, keepdim=True), holding, present)
