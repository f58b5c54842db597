"""The Transformer's encoder and decoder."""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.tensors.sequences import attention_bias, length_mask
from fairseq_syntax.model.backbones.base import Decoder, DecoderState, Encoder, Memory
from fairseq_syntax.model.backbones.transformer.config import TransformerConfig
from fairseq_syntax.model.backbones.transformer.layers import Layers, Past, attention_dim, make_norm, split_heads
from fairseq_syntax.model.backbones.transformer.positions import (
    LearnedPositions,
    RelativeBias,
    add_fairseq_positions,
    add_no_positions,
    add_positions,
)
from fairseq_syntax.model.kernels.dropout import Dropout
from fairseq_syntax.model.kernels.packing import PackableLinear
from fairseq_syntax.model.method import EncoderInput, Method
from fairseq_syntax.model.parts.width import ToWidth

NO_ANCESTOR = -1  # at the steps that are still to come
FEWEST_BUCKETS = 4


def make_positions(config: TransformerConfig, side: str) -> Callable[[Tensor, int | Tensor], Tensor]:
    if config.no_token_positional_embeddings:
        return add_no_positions
    if getattr(config, f"{side}_learned_pos"):
        return LearnedPositions(getattr(config, f"{side}_positions"), getattr(config, f"{side}_embed_dim"))
    return add_fairseq_positions if config.fairseq_sinusoids else add_positions


def make_relative_bias(config: TransformerConfig, side: str) -> RelativeBias | None:
    if not (buckets := config.relative_buckets):
        return None
    if not FEWEST_BUCKETS <= buckets < 2 * config.relative_max_distance:
        raise InputError(f"give from {FEWEST_BUCKETS} --relative-buckets to below twice the --relative-max-distance.")
    heads = getattr(config, f"{side}_attention_heads")
    return RelativeBias(buckets, config.relative_max_distance, heads, sees_ahead=side == "encoder")


class TransformerEncoder(Encoder):
    def __init__(self, config: TransformerConfig, method: Method) -> None:
        super().__init__(config, method)
        dim = config.encoder_embed_dim
        self.embedding_scale = 1.0 if config.no_scale_embedding else math.sqrt(dim)
        mapped = method.output_dim != dim or (method.feeds and not method.keeps_embeddings)
        self.to_width = ToWidth(method.output_dim, dim) if mapped else nn.Identity()
        self.add_positions = make_positions(config, "encoder")
        self.relative_bias = make_relative_bias(config, "encoder")
        self.embedding_norm = make_norm(config, dim) if config.layernorm_embedding else nn.Identity()
        self.dropout = Dropout(config.dropout, owner="TransformerEncoder")
        self.layers = Layers(config, "encoder")
        self.norm = make_norm(config, dim) if config.encoder_normalize_before else nn.Identity()
        # One product makes the cross-attention keys of all decoder layers, and another makes their values.
        self.shape = (config.decoder_layers, config.decoder_attention_heads)
        sizes = (method.state_dim, config.decoder_layers * attention_dim(config, "decoder"))
        self.to_keys = PackableLinear(*sizes, bias=not config.no_layer_biases)
        self.to_values = PackableLinear(*sizes, bias=not config.no_layer_biases)

    @staticmethod
    def state_dim(config: TransformerConfig) -> int:
        return config.encoder_embed_dim

    def encode(self, source: EncoderInput) -> Tensor:
        x = self.dropout(self.embedding_norm(self.add_positions(self.to_width(source.vectors), 0)))
        mask = length_mask(source.lengths, x.size(1))[:, None, None]
        if self.relative_bias:
            positions = torch.arange(x.size(1), device=x.device)
            mask = attention_bias(mask, x) + self.relative_bias(positions, positions)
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
        self.relative_bias = make_relative_bias(config, "decoder")
        self.embedding_norm = make_norm(config, self.output_dim) if config.layernorm_embedding else nn.Identity()
        self.dropout = Dropout(config.dropout, owner="TransformerDecoder")
        self.layers = Layers(config, "decoder")
        self.norm = make_norm(config, self.output_dim) if config.decoder_normalize_before else nn.Identity()

    def forward(self, embeddings: Tensor, memory: Memory, need_attention: bool) -> tuple[Tensor, Tensor | None]:
        x = self.add_positions(embeddings * self.embedding_scale, 0)
        bias = None
        if self.relative_bias:
            positions = torch.arange(x.size(1), device=x.device)
            bias = self.relative_bias(positions, positions)[None]
        return self._run_layers(x, memory, bias, [None] * len(self.layers), need_attention)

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
        places = torch.arange(beam, device=position.device)
        new_rows = slice(-beam, None) if steps else position * beam + places
        steps = steps or room
        itself = places[:hypotheses, None].expand(sentences, -1, -1)
        state["own"]["ancestors"] = ancestors = ancestors.index_copy(2, position, itself)
        # [sentences, 1, hypotheses, steps * beam]: 0 on a hypothesis and its ancestors, else -inf
        bias = attention_bias((ancestors[..., :steps, None] == places).flatten(2), history)[:, None]
        if self.relative_bias:
            positions_of_rows = torch.arange(steps * beam, device=position.device) // beam
            bias = bias + self.relative_bias(position, positions_of_rows).to(bias.dtype)
        pasts = [Past(cache, new_rows) for cache in history[..., : steps * beam, :].unbind(1)]
        x = self.add_positions(embeddings.flatten(0, 1)[:, None] * self.embedding_scale, position)
        return self._run_layers(x.view_as(embeddings), state["memory"], bias, pasts, need_attention)

    def _run_layers(
        self, x: Tensor, memory: Memory, self_bias: Tensor | None, pasts: Sequence[Past | None], need_attention: bool
    ) -> tuple[Tensor, Tensor | None]:
        x = self.dropout(self.embedding_norm(x))
        keys, values = memory["keys"].unbind(1), memory["values"].unbind(1)
        for index, layer in self.layers.to_run():
            x, queries = layer(x, keys[index], values[index], memory["bias"], self_bias, pasts[index])
        if not need_attention:
            return self.norm(x), None
        logits = queries @ keys[-1].mT / math.sqrt(queries.size(3))  # the last layer's
        return self.norm(x), (logits.float() + memory["bias"]).softmax(-1).mean(1)
