"""The Transformer's layers."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.tensors.attention import attend
from fairseq_syntax.model.backbones.transformer.config import TransformerConfig
from fairseq_syntax.model.kernels.dropout import Dropout
from fairseq_syntax.model.kernels.packing import PackableLinear

RMS_EPSILON = 1e-6
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "gelu_accurate": partial(nn.GELU, "tanh"),
    "gelu_fast": partial(nn.GELU, "tanh"),  # fairseq's older name for it
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "linear": nn.Identity,
}


def make_norm(config: TransformerConfig, dim: int) -> nn.Module:
    return nn.RMSNorm(dim, RMS_EPSILON) if config.rms_norm else nn.LayerNorm(dim)


def attention_dim(config: TransformerConfig, side: str) -> int:
    """Return the size of all heads together."""
    dim, heads = getattr(config, f"{side}_embed_dim"), getattr(config, f"{side}_attention_heads")
    if config.attention_head_dim:
        return heads * config.attention_head_dim
    if dim % heads:
        raise InputError(f"--{side}-embed-dim {dim} must be a multiple of --{side}-attention-heads {heads}.")
    return dim


class Gated(nn.Module):
    """Activates the first half of each vector, and multiplies that by the second half."""

    def __init__(self, activation: nn.Module) -> None:
        super().__init__()
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        gates, values = x.chunk(2, -1)
        return self.activation(gates) * values


def split_heads(vectors: Tensor, parts: int, heads: int) -> Tensor:
    """[batch, length, parts * dim] -> [batch, parts, heads, length, dim / heads]"""
    return vectors.unflatten(-1, (parts, heads, -1)).permute(0, 2, 3, 1, 4)


class TransformerLayer(nn.Module):
    """A layer has self-attention, cross-attention if it is the decoder's, and a feed-forward net.

    Each is in a residual block.
    """

    def __init__(self, config: TransformerConfig, side: str) -> None:
        super().__init__()
        dim, hidden = getattr(config, f"{side}_embed_dim"), getattr(config, f"{side}_ffn_embed_dim")
        self.heads, inner = getattr(config, f"{side}_attention_heads"), attention_dim(config, side)
        self.normalize_before = getattr(config, f"{side}_normalize_before")
        if config.activation_fn not in ACTIVATIONS:
            raise InputError(
                f"--activation-fn {config.activation_fn} is unknown. Choose from {', '.join(ACTIVATIONS)}."
            )
        dropout = partial(Dropout, owner=f"Transformer{side.title()}Layer")
        linear = partial(PackableLinear, bias=not config.no_layer_biases)
        activation = ACTIVATIONS[config.activation_fn]()
        self.attention_dropout = Dropout(config.attention_dropout, owner="MultiheadAttention")
        self.to_queries_keys_values, self.from_self = linear(dim, 3 * inner), linear(inner, dim)
        if side == "decoder":
            self.to_queries, self.from_source = linear(dim, inner), linear(inner, dim)
        self.feed_forward = nn.Sequential(
            linear(dim, 2 * hidden if config.gated_feed_forward else hidden),
            Gated(activation) if config.gated_feed_forward else activation,
            dropout(config.activation_dropout),
            linear(hidden, dim),
        )
        self.norms = nn.ModuleList(make_norm(config, dim) for _ in range(3 if side == "decoder" else 2))
        self.dropout = dropout(config.dropout)

    def blocks(self, x: Tensor, *functions: Callable[[Tensor], Tensor]) -> Tensor:
        """Run each function in its residual block, one after another."""
        for norm, function in zip(self.norms, functions, strict=True):
            x = x + self.dropout(function(norm(x))) if self.normalize_before else norm(x + self.dropout(function(x)))
        return x

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, causal: bool = False) -> Tensor:
        """3 x [batch, heads, length, dim / heads] -> [batch, length, dim]"""
        return attend(query, key, value, mask, self.attention_dropout.rate, causal).transpose(1, 2).flatten(2)


class EncoderLayer(TransformerLayer):
    def forward(self, x: Tensor, mask: Tensor, weights: Tensor | None = None) -> Tensor:
        """`mask` marks the tokens, or is a bias on the logits that is -inf on padding.

        `weights` [batch, n, length, length] are factors on the logits of the first n heads.
        """

        def attend_to_self(x: Tensor) -> Tensor:
            query, key, value = split_heads(self.to_queries_keys_values(x), 3, self.heads).unbind(1)
            if weights is None:
                return self.from_self(self.attend(query, key, value, mask))
            factors = F.pad(weights, (0, 0, 0, 0, 0, self.heads - weights.size(1)), value=1.0)
            logits = query @ key.mT * factors / math.sqrt(key.size(3))
            logits = logits + mask if mask.is_floating_point() else logits.masked_fill(~mask, -torch.inf)
            attention = self.attention_dropout(logits.softmax(-1)).to(value.dtype)
            return self.from_self((attention @ value).transpose(1, 2).flatten(2))

        return self.blocks(x, attend_to_self, self.feed_forward)


class Past(NamedTuple):
    """What a search's step sees of the steps before it."""

    cache: Tensor  # [sentences, 2, heads, steps * beam, dim / heads]: one layer's keys and values
    new_rows: Tensor | slice  # [beam]: where this step's go. A slice is faster to fill, but a graph cannot move it.

    def with_step(self, new: Tensor) -> Tensor:
        """Write this step's keys and values into the cache, and return that. One hypothesis may stand for all."""
        if isinstance(self.new_rows, slice):
            self.cache[:, :, :, self.new_rows] = new
            return self.cache
        return self.cache.index_copy_(3, self.new_rows, new.expand(-1, -1, -1, len(self.new_rows), -1))


class DecoderLayer(TransformerLayer):
    def forward(
        self, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor, self_bias: Tensor | None, past: Past | None
    ) -> tuple[Tensor, Tensor]:
        """Return the output and the queries put to the source.

        `x` is [batch, steps, dim], or with a `past` one step of each hypothesis: [sentences, hypotheses, dim].
        `self_bias` is -inf on the steps that a step must not see. Without one, those are the later steps.
        """
        queries = x

        def attend_to_self(x: Tensor) -> Tensor:
            query, history = split_heads(self.to_queries_keys_values(x), 3, self.heads).split([1, 2], 1)
            key, value = (past.with_step(history) if past else history).unbind(1)
            return self.from_self(self.attend(query.squeeze(1), key, value, self_bias, self_bias is None))

        def attend_to_source(x: Tensor) -> Tensor:
            nonlocal queries
            queries = split_heads(self.to_queries(x), 1, self.heads).squeeze(1)
            return self.from_source(self.attend(queries, keys, values, bias))

        return self.blocks(x, attend_to_self, attend_to_source, self.feed_forward), queries


class Layers(nn.ModuleList):
    """Holds the layers of the encoder or the decoder, and applies --checkpoint-activations and layer drop."""

    def __init__(self, config: TransformerConfig, side: str) -> None:
        layer_class = EncoderLayer if side == "encoder" else DecoderLayer
        super().__init__(layer_class(config, side) for _ in range(getattr(config, f"{side}_layers")))
        self.layerdrop, self.recomputes = getattr(config, f"{side}_layerdrop"), config.checkpoint_activations

    def to_run(self) -> Iterator[tuple[int, Callable]]:
        """Yield the number of each layer that this pass runs, and the function that runs it."""
        for index, layer in enumerate(self):
            if not self.training:
                yield index, layer
            elif not self.layerdrop or torch.rand(()).item() >= self.layerdrop:
                # The draw above is on the host, so that it does not wait for a GPU.
                yield index, partial(checkpoint, layer, use_reentrant=False) if self.recomputes else layer
