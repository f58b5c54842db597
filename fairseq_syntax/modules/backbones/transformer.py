"""The Transformer (Vaswani et al. 2017) on torch's fused attention."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.errors import InputError
from fairseq_syntax.modules.backbones.base import Backbone, BackboneConfig, Decoder, DecoderState, Encoder, Memory
from fairseq_syntax.modules.dropout import Dropout
from fairseq_syntax.modules.method import EncoderInput, Method, option
from fairseq_syntax.modules.sequences import length_mask
from fairseq_syntax.modules.width import ToWidth


@dataclass
class TransformerConfig(BackboneConfig):
    encoder_layers: int = option(6, "encoder layers")
    decoder_layers: int = option(6, "decoder layers")
    encoder_attention_heads: int = option(8, "encoder attention heads")
    decoder_attention_heads: int = option(8, "decoder attention heads")
    encoder_ffn_embed_dim: int = option(2048, "hidden size of the encoder's feed-forward layers")
    decoder_ffn_embed_dim: int = option(2048, "hidden size of the decoder's feed-forward layers")
    encoder_normalize_before: bool = option(False, "normalize before each encoder block instead of after it")
    decoder_normalize_before: bool = option(False, "normalize before each decoder block instead of after it")
    dropout: float = option(0.1, "dropout on the inputs and on each block's output")
    attention_dropout: float = option(0.0, "dropout on the attention weights")
    activation_dropout: float = option(0.0, "dropout inside the feed-forward layers")


def add_positions(vectors: Tensor, first: int = 0) -> Tensor:
    """Sinusoids, computed on the spot so that they extend to any length: [batch, length, dim] -> the same."""
    _, length, dim = vectors.shape
    rates = torch.exp(torch.arange(0, dim, 2, device=vectors.device) * (-math.log(10_000) / dim))
    angles = torch.arange(first, first + length, device=vectors.device)[:, None] * rates
    return vectors + torch.cat([angles.sin(), angles.cos()], 1)[:, :dim].to(vectors.dtype)


def split_heads(vectors: Tensor, parts: int, heads: int) -> Tensor:
    """[batch, length, parts * dim] -> [batch, parts, heads, length, dim / heads]"""
    return vectors.unflatten(-1, (parts, heads, -1)).permute(0, 2, 3, 1, 4)


class Layer(nn.Module):
    """Self-attention, in the decoder cross-attention, and a feed-forward net, each in a residual block."""

    def __init__(self, config: TransformerConfig, side: str) -> None:
        super().__init__()
        dim, hidden = getattr(config, f"{side}_embed_dim"), getattr(config, f"{side}_ffn_embed_dim")
        self.heads = getattr(config, f"{side}_attention_heads")
        if dim % self.heads:
            raise InputError(f"--{side}-embed-dim {dim} must be a multiple of --{side}-attention-heads {self.heads}.")
        self.normalize_before = getattr(config, f"{side}_normalize_before")
        self.attention_dropout = config.attention_dropout
        self.to_queries_keys_values, self.from_self = nn.Linear(dim, 3 * dim), nn.Linear(dim, dim)
        if side == "decoder":
            self.to_queries, self.from_source = nn.Linear(dim, dim), nn.Linear(dim, dim)
        self.feed_forward = nn.Sequential(
            nn.Linear(dim, hidden), nn.ReLU(), Dropout(config.activation_dropout), nn.Linear(hidden, dim)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(dim) for _ in range(3 if side == "decoder" else 2))
        self.dropout = Dropout(config.dropout)

    def block(self, index: int, x: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        norm = self.norms[index]
        return x + self.dropout(function(norm(x))) if self.normalize_before else norm(x + self.dropout(function(x)))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, causal: bool = False) -> Tensor:
        """3 x [batch, heads, length, dim / heads] -> [batch, length, dim]"""
        dropout = self.attention_dropout if self.training else 0.0
        if query.is_cpu and query.dtype == torch.bfloat16:  # whose backward kernel is far slower than float32's
            with torch.autocast("cpu", enabled=False):
                return self.attend(query.float(), key.float(), value.float(), mask, causal).to(query.dtype)
        return F.scaled_dot_product_attention(query, key, value, mask, dropout, causal).transpose(1, 2).flatten(2)


class EncoderLayer(Layer):
    def forward(self, x: Tensor, mask: Tensor, weights: Tensor | None = None) -> Tensor:
        """`weights` [batch, n, length, length] are factors on the logits of the first n heads."""

        def attend_to_self(x: Tensor) -> Tensor:
            query, key, value = split_heads(self.to_queries_keys_values(x), 3, self.heads).unbind(1)
            if weights is None:
                return self.from_self(self.attend(query, key, value, mask))
            factors = F.pad(weights, (0, 0, 0, 0, 0, self.heads - weights.size(1)), value=1.0)
            logits = (query @ key.mT * factors / math.sqrt(key.size(3))).masked_fill(~mask, -torch.inf)
            attention = F.dropout(logits.softmax(-1), self.attention_dropout, self.training).to(value.dtype)
            return self.from_self((attention @ value).transpose(1, 2).flatten(2))

        return self.block(1, self.block(0, x, attend_to_self), self.feed_forward)


class DecoderLayer(Layer):
    def forward(
        self, x: Tensor, keys: Tensor, values: Tensor, mask: Tensor, past: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the output, the self-attention keys and values so far, and the queries put to the source."""
        history = queries = x

        def attend_to_self(x: Tensor) -> Tensor:
            nonlocal history
            query, history = split_heads(self.to_queries_keys_values(x), 3, self.heads).split([1, 2], 1)
            if past is not None:  # then x is a single step, which sees all of it
                history = torch.cat([past, history], 3)
            key, value = history.unbind(1)
            return self.from_self(self.attend(query.squeeze(1), key, value, None, causal=past is None))

        def attend_to_source(x: Tensor) -> Tensor:
            nonlocal queries
            queries = split_heads(self.to_queries(x), 1, self.heads).squeeze(1)
            return self.from_source(self.attend(queries, keys, values, mask))

        x = self.block(1, self.block(0, x, attend_to_self), attend_to_source)
        return self.block(2, x, self.feed_forward), history, queries


class TransformerEncoder(Encoder):
    def __init__(self, config: TransformerConfig, method: Method) -> None:
        super().__init__(config, method)
        dim = config.encoder_embed_dim
        self.embedding_scale = math.sqrt(dim)
        mapped = method.output_dim != dim or (method.feeds and not method.keeps_embeddings)
        self.to_width = ToWidth(method.output_dim, dim) if mapped else nn.Identity()
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList(EncoderLayer(config, "encoder") for _ in range(config.encoder_layers))
        self.norm = nn.LayerNorm(dim) if config.encoder_normalize_before else nn.Identity()
        # Cross-attention keys and values of all decoder layers, in one product each.
        self.shape = (config.decoder_layers, config.decoder_attention_heads)
        self.to_keys = nn.Linear(method.state_dim, config.decoder_layers * config.decoder_embed_dim)
        self.to_values = nn.Linear(method.state_dim, config.decoder_layers * config.decoder_embed_dim)

    @staticmethod
    def state_dim(config: TransformerConfig) -> int:
        return config.encoder_embed_dim

    def encode(self, source: EncoderInput) -> Tensor:
        x = self.dropout(add_positions(self.to_width(source.vectors)))
        mask = length_mask(source.lengths, x.size(1))[:, None, None]
        for index, layer in enumerate(self.layers):
            x = layer(x, mask, None if index else source.self_weights)
        return self.norm(x)

    def memorize(self, states: Tensor, mask: Tensor, weights: Tensor | None) -> Memory:
        keys = self.to_keys(states)
        return {
            "keys": split_heads(keys if weights is None else keys * weights[..., None], *self.shape),
            "values": split_heads(self.to_values(states), *self.shape),  # [batch, layers, heads, positions, dim]
            "mask": mask[:, None, None],
        }


class TransformerDecoder(Decoder):
    def __init__(self, config: TransformerConfig, method: Method) -> None:
        super().__init__(config, method)
        if method.make_coverage(config.decoder_embed_dim):
            raise InputError("coverage needs the recurrent decoder, since the Transformer trains all steps at once.")
        self.output_dim = config.decoder_embed_dim
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList(DecoderLayer(config, "decoder") for _ in range(config.decoder_layers))
        self.norm = nn.LayerNorm(self.output_dim) if config.decoder_normalize_before else nn.Identity()

    def forward(
        self, embeddings: Tensor, memory: Memory, state: DecoderState | None, need_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        state = {} if state is None else state
        steps_so_far = state["past0"].size(3) if state else 0
        x = self.dropout(add_positions(embeddings * math.sqrt(self.output_dim), steps_so_far))
        sources = zip(self.layers, memory["keys"].unbind(1), memory["values"].unbind(1), strict=True)
        for index, (layer, keys, values) in enumerate(sources):
            x, state[f"past{index}"], queries = layer(x, keys, values, memory["mask"], state.get(f"past{index}"))
        if not need_attention:
            return self.norm(x), None
        logits = queries @ keys.transpose(2, 3) / math.sqrt(keys.size(3))  # the last layer's
        return self.norm(x), logits.float().masked_fill(~memory["mask"], -torch.inf).softmax(-1).mean(1)


def initialize(model: nn.Module, embeddings: list[Tensor]) -> None:
    """Token embeddings have unit variance once they are scaled, as label embeddings have. The rest is Xavier's."""
    for weight in embeddings:
        nn.init.normal_(weight, std=weight.size(1) ** -0.5)
    for layer in model.modules():
        for linear in layer.modules() if isinstance(layer, Layer) else ():
            if isinstance(linear, nn.Linear):
                nn.init.xavier_uniform_(linear.weight)
                nn.init.zeros_(linear.bias)


TRANSFORMER = Backbone(
    TransformerConfig,
    {
        "encoder_embed_dim": 256,
        "decoder_embed_dim": 256,
        "encoder_layers": 3,
        "decoder_layers": 3,
        "encoder_attention_heads": 4,
        "decoder_attention_heads": 4,
        "encoder_ffn_embed_dim": 512,
        "decoder_ffn_embed_dim": 512,
    },
    TransformerEncoder,
    TransformerDecoder,
    initialize,
)
