"""The Transformer (Vaswani et al. 2017) on torch's fused attention."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Optional

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from fairseq_syntax.errors import InputError
from fairseq_syntax.kernels.attention import attend
from fairseq_syntax.kernels.dropout import Dropout
from fairseq_syntax.kernels.packing import PackableLinear
from fairseq_syntax.modules.backbones.base import (
    Backbone,
    BackboneConfig,
    Decoder,
    DecoderState,
    Encoder,
    Memory,
)
from fairseq_syntax.modules.backbones.positions import (
    LearnedPositions,
    add_fairseq_positions,
    add_no_positions,
    add_positions,
)
from fairseq_syntax.modules.method import EncoderInput, Method
from fairseq_syntax.modules.option import Role, option
from fairseq_syntax.modules.sequences import attention_bias, length_mask
from fairseq_syntax.modules.width import ToWidth

NO_ANCESTOR = -1  # at the steps that are still to come
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "gelu_accurate": partial(nn.GELU, "tanh"),
    "gelu_fast": partial(nn.GELU, "tanh"),  # fairseq's older name for it
    "tanh": nn.Tanh,
    "linear": nn.Identity,
}


@dataclass
class TransformerVariants:
    """The variants of the stock Transformer that base models come in."""

    activation_fn: str = option(
        "relu", "use this activation in the feed-forward layers: relu, gelu, gelu_accurate, tanh or linear"
    )
    layernorm_embedding: bool = option(False, "normalize the sum of embeddings and positions")
    no_scale_embedding: bool = option(False, "do not multiply the embeddings by the square root of their size")
    encoder_learned_pos: bool = option(False, "learn the encoder's positions instead of using sinusoids")
    decoder_learned_pos: bool = option(False, "learn the decoder's positions instead of using sinusoids")
    encoder_positions: Optional[int] = option(
        None, "learn this many positions with --encoder-learned-pos (default: --max-source-positions)"
    )
    decoder_positions: Optional[int] = option(
        None, "learn this many positions with --decoder-learned-pos (default: --max-target-positions)"
    )
    no_token_positional_embeddings: bool = option(False, "add no position vectors to the embeddings")
    fairseq_sinusoids: bool = option(
        False, "use exactly the sinusoids of a stock Transformer; --base-model sets this for a stock base"
    )
    encoder_layerdrop: float = option(
        0.0, "skip each encoder layer with this probability in a training step", role=Role.TRAINING
    )
    decoder_layerdrop: float = option(
        0.0, "skip each decoder layer with this probability in a training step", role=Role.TRAINING
    )
    checkpoint_activations: bool = option(
        False, "save memory by running each layer again in the backward pass", role=Role.TRAINING
    )


@dataclass
class TransformerConfig(TransformerVariants, BackboneConfig):
    encoder_layers: int = option(6, "stack this many layers in the encoder")
    decoder_layers: int = option(6, "stack this many layers in the decoder")
    encoder_attention_heads: int = option(8, "use this many attention heads in the encoder")
    decoder_attention_heads: int = option(8, "use this many attention heads in the decoder")
    encoder_ffn_embed_dim: int = option(2048, "set the hidden size of the encoder's feed-forward layers")
    decoder_ffn_embed_dim: int = option(2048, "set the hidden size of the decoder's feed-forward layers")
    encoder_normalize_before: bool = option(False, "normalize before each encoder block instead of after it")
    decoder_normalize_before: bool = option(False, "normalize before each decoder block instead of after it")
    dropout: float = option(0.1, "apply this much dropout to the inputs and to each block's output", role=Role.TRAINING)
    attention_dropout: float = option(0.0, "apply this much dropout to the attention weights", role=Role.TRAINING)
    activation_dropout: float = option(
        0.0, "apply this much dropout inside the feed-forward layers", role=Role.TRAINING
    )


def make_positions(config: TransformerConfig, side: str) -> Callable[[Tensor, int | Tensor], Tensor]:
    if config.no_token_positional_embeddings:
        return add_no_positions
    if getattr(config, f"{side}_learned_pos"):
        return LearnedPositions(getattr(config, f"{side}_positions"), getattr(config, f"{side}_embed_dim"))
    return add_fairseq_positions if config.fairseq_sinusoids else add_positions


def split_heads(vectors: Tensor, parts: int, heads: int) -> Tensor:
    """[batch, length, parts * dim] -> [batch, parts, heads, length, dim / heads]"""
    return vectors.unflatten(-1, (parts, heads, -1)).permute(0, 2, 3, 1, 4)


class Layer(nn.Module):
    """A layer has self-attention, cross-attention if it is the decoder's, and a feed-forward net.

    Each is in a residual block.
    """

    def __init__(self, config: TransformerConfig, side: str) -> None:
        super().__init__()
        dim, hidden = getattr(config, f"{side}_embed_dim"), getattr(config, f"{side}_ffn_embed_dim")
        self.heads = getattr(config, f"{side}_attention_heads")
        if dim % self.heads:
            raise InputError(f"--{side}-embed-dim {dim} must be a multiple of --{side}-attention-heads {self.heads}.")
        self.normalize_before = getattr(config, f"{side}_normalize_before")
        if config.activation_fn not in ACTIVATIONS:
            raise InputError(
                f"--activation-fn {config.activation_fn} is unknown. Choose from {', '.join(ACTIVATIONS)}."
            )
        dropout = partial(Dropout, owner=f"Transformer{side.title()}Layer")
        self.attention_dropout = Dropout(config.attention_dropout, owner="MultiheadAttention")
        self.to_queries_keys_values, self.from_self = PackableLinear(dim, 3 * dim), PackableLinear(dim, dim)
        if side == "decoder":
            self.to_queries, self.from_source = PackableLinear(dim, dim), PackableLinear(dim, dim)
        self.feed_forward = nn.Sequential(
            PackableLinear(dim, hidden),
            ACTIVATIONS[config.activation_fn](),
            dropout(config.activation_dropout),
            PackableLinear(hidden, dim),
        )
        self.norms = nn.ModuleList(nn.LayerNorm(dim) for _ in range(3 if side == "decoder" else 2))
        self.dropout = dropout(config.dropout)

    def blocks(self, x: Tensor, *functions: Callable[[Tensor], Tensor]) -> Tensor:
        """Run each function in its residual block, one after another."""
        for norm, function in zip(self.norms, functions, strict=True):
            x = x + self.dropout(function(norm(x))) if self.normalize_before else norm(x + self.dropout(function(x)))
        return x

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, causal: bool = False) -> Tensor:
        """3 x [batch, heads, length, dim / heads] -> [batch, length, dim]"""
        return attend(query, key, value, mask, self.attention_dropout.rate, causal).transpose(1, 2).flatten(2)


class EncoderLayer(Layer):
    def forward(self, x: Tensor, mask: Tensor, weights: Tensor | None = None) -> Tensor:
        """`weights` [batch, n, length, length] are factors on the logits of the first n heads."""

        def attend_to_self(x: Tensor) -> Tensor:
            query, key, value = split_heads(self.to_queries_keys_values(x), 3, self.heads).unbind(1)
            if weights is None:
                return self.from_self(self.attend(query, key, value, mask))
            factors = F.pad(weights, (0, 0, 0, 0, 0, self.heads - weights.size(1)), value=1.0)
            logits = (query @ key.mT * factors / math.sqrt(key.size(3))).masked_fill(~mask, -torch.inf)
            attention = self.attention_dropout(logits.softmax(-1)).to(value.dtype)
            return self.from_self((attention @ value).transpose(1, 2).flatten(2))

        return self.blocks(x, attend_to_self, self.feed_forward)


class Past(NamedTuple):
    """What a search's step sees of the steps before it."""

    cache: Tensor  # [sentences, 2, heads, steps * beam, dim / heads]: one layer's keys and values
    new_rows: Tensor  # [beam]: where this step's go
    bias: Tensor  # [sentences, 1, hypotheses, steps * beam]: 0 on a hypothesis and its ancestors, else -inf


class DecoderLayer(Layer):
    def forward(
        self, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor, past: Past | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the output and the queries put to the source.

        `x` is [batch, steps, dim], or with a `past` one step of each hypothesis: [sentences, hypotheses, dim].
        """
        queries = x

        def attend_to_self(x: Tensor) -> Tensor:
            query, history = split_heads(self.to_queries_keys_values(x), 3, self.heads).split([1, 2], 1)
            if past:
                history = past.cache.index_copy_(3, past.new_rows, history.expand(-1, -1, -1, len(past.new_rows), -1))
            key, value = history.unbind(1)
            return self.from_self(self.attend(query.squeeze(1), key, value, past.bias if past else None, not past))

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


class TransformerEncoder(Encoder):
    def __init__(self, config: TransformerConfig, method: Method) -> None:
        super().__init__(config, method)
        dim = config.encoder_embed_dim
        self.embedding_scale = 1.0 if config.no_scale_embedding else math.sqrt(dim)
        mapped = method.output_dim != dim or (method.feeds and not method.keeps_embeddings)
        self.to_width = ToWidth(method.output_dim, dim) if mapped else nn.Identity()
        self.add_positions = make_positions(config, "encoder")
        self.embedding_norm = nn.LayerNorm(dim) if config.layernorm_embedding else nn.Identity()
        self.dropout = Dropout(config.dropout, owner="TransformerEncoder")
        self.layers = Layers(config, "encoder")
        self.norm = nn.LayerNorm(dim) if config.encoder_normalize_before else nn.Identity()
        # One product makes the cross-attention keys of all decoder layers, and another makes their values.
        self.shape = (config.decoder_layers, config.decoder_attention_heads)
        self.to_keys = PackableLinear(method.state_dim, config.decoder_layers * config.decoder_embed_dim)
        self.to_values = PackableLinear(method.state_dim, config.decoder_layers * config.decoder_embed_dim)

    @staticmethod
    def state_dim(config: TransformerConfig) -> int:
        return config.encoder_embed_dim

    def encode(self, source: EncoderInput) -> Tensor:
        x = self.dropout(self.embedding_norm(self.add_positions(self.to_width(source.vectors), 0)))
        mask = length_mask(source.lengths, x.size(1))[:, None, None]
        for index, layer in self.layers.to_run():
            x = layer(x, mask, None if index else source.self_weights)
        return self.norm(x)

    def memorize(self, states: Tensor, mask: Tensor, weights: Tensor | None) -> Memory:
        keys = self.to_keys(states)
        return {
            "keys": split_heads(keys if weights is None else keys * weights[..., None], *self.shape),
            "values": split_heads(self.to_values(states), *self.shape),  # [batch, layers, heads, positions, dim]
            "bias": attention_bias(mask, keys)[:, None, None],
        }


class TransformerDecoder(Decoder):
    def __init__(self, config: TransformerConfig, method: Method) -> None:
        super().__init__(config, method)
        if method.make_coverage(config.decoder_embed_dim):
            raise InputError("coverage needs the recurrent decoder, since the Transformer trains all steps at once.")
        self.output_dim = config.decoder_embed_dim
        self.embedding_scale = 1.0 if config.no_scale_embedding else math.sqrt(self.output_dim)
        self.add_positions = make_positions(config, "decoder")
        self.embedding_norm = nn.LayerNorm(self.output_dim) if config.layernorm_embedding else nn.Identity()
        self.dropout = Dropout(config.dropout, owner="TransformerDecoder")
        self.layers = Layers(config, "decoder")
        self.norm = nn.LayerNorm(self.output_dim) if config.decoder_normalize_before else nn.Identity()

    def forward(self, embeddings: Tensor, memory: Memory, need_attention: bool) -> tuple[Tensor, Tensor | None]:
        x = self.add_positions(embeddings * self.embedding_scale, 0)
        return self._run_layers(x, memory, [None] * len(self.layers), need_attention)

    def start(self, memory: Memory, beam: int, expected_steps: int) -> DecoderState:
        """The cache is never reordered. Each step appends to it, and a hypothesis notes which rows are its own."""
        keys, values = memory["keys"].contiguous(), memory["values"].contiguous()
        sentences, layers, heads, _, head_dim = keys.shape
        # A graph attends to the whole cache, and a mask does not hide a NaN. A CPU reads only what it has written.
        allocate = keys.new_empty if keys.is_cpu else keys.new_zeros
        return {
            "memory": memory | {"keys": keys, "values": values},
            "cache": {"history": allocate(sentences, layers, 2, heads, expected_steps * beam, head_dim)},
            # For each step, the place in the beam of the hypothesis's ancestor.
            "own": {"ancestors": torch.full((sentences, beam, expected_steps), NO_ANCESTOR, device=keys.device)},
        }

    def make_room(self, state: DecoderState, steps: int) -> None:
        history, ancestors = state["cache"]["history"], state["own"]["ancestors"]
        if (more := steps - ancestors.size(2)) > 0:
            state["cache"]["history"] = F.pad(history, (0, 0, 0, more * ancestors.size(1)))
            state["own"]["ancestors"] = F.pad(ancestors, (0, more), value=NO_ANCESTOR)

    def step(
        self, embeddings: Tensor, state: DecoderState, position: Tensor, steps: int | None, need_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        history, ancestors = state["cache"]["history"], state["own"]["ancestors"]
        (sentences, hypotheses, room), beam = ancestors.shape, history.size(4) // ancestors.size(2)
        steps, places = steps or room, torch.arange(beam, device=position.device)
        itself = places[:hypotheses, None].expand(sentences, -1, -1)
        state["own"]["ancestors"] = ancestors = ancestors.index_copy(2, position, itself)
        bias = attention_bias((ancestors[..., :steps, None] == places).flatten(2), history)[:, None]
        new_rows = position * beam + places
        pasts = [Past(cache, new_rows, bias) for cache in history[..., : steps * beam, :].unbind(1)]
        x = self.add_positions(embeddings.flatten(0, 1)[:, None] * self.embedding_scale, position)
        return self._run_layers(x.view_as(embeddings), state["memory"], pasts, need_attention)

    def _run_layers(
        self, x: Tensor, memory: Memory, pasts: Sequence[Past | None], need_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        x = self.dropout(self.embedding_norm(x))
        keys, values = memory["keys"].unbind(1), memory["values"].unbind(1)
        for index, layer in self.layers.to_run():
            x, queries = layer(x, keys[index], values[index], memory["bias"], pasts[index])
        if not need_attention:
            return self.norm(x), None
        logits = queries @ keys[-1].mT / math.sqrt(queries.size(3))  # the last layer's
        return self.norm(x), (logits.float() + memory["bias"]).softmax(-1).mean(1)


def initialize(model: nn.Module, embeddings: list[Tensor]) -> None:
    """Give the token embeddings unit variance once they are scaled, as label embeddings have.

    The layers' linear maps get Xavier's initialization.
    """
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
