"""The Transformer's steps. A sentence's hypotheses are the queries of one attention over what they share."""

import math
from functools import partial
from typing import cast

import torch
from torch import Tensor

from fairseq_syntax.modules.backbones.base import Memory
from fairseq_syntax.modules.backbones.transformer import DecoderLayer, TransformerDecoder, split_heads
from fairseq_syntax.search.steps import Moves, Steps


class TransformerSteps(Steps):
    """The cache is never reordered. Each step appends to it, and a mask shows a hypothesis its own ancestors."""

    def __init__(self, decoder: TransformerDecoder, memory: Memory, expected_rows: int) -> None:
        """`expected_rows` is how many hypotheses a sentence will probably have had in all its steps."""
        self.decoder, self.position, self.used = decoder, 0, 0
        self.keys, self.values = memory["keys"].contiguous(), memory["values"].contiguous()
        sentences, layers, heads, _, head_dim = self.keys.shape
        self.source_bias = self.keys.new_zeros(memory["mask"].shape).masked_fill_(~memory["mask"], -torch.inf)
        self.cache = self.keys.new_empty(sentences, layers, 2, heads, expected_rows, head_dim)  # keys and values
        self.ancestors = self.keys.new_zeros(sentences, 1, 0)  # [sentences, width, used]: 0 for an ancestor, else -inf

    def step(self, embeddings: Tensor, need_attention: bool) -> tuple[Tensor, Tensor | None]:
        decoder, (sentences, width, dim) = self.decoder, embeddings.shape
        self._append_rows(width)
        x = decoder.add_positions(embeddings.view(-1, 1, dim) * decoder.embedding_scale, self.position)
        x = decoder.embedding_norm(x.view(sentences, width, dim))
        for index, layer in enumerate(cast(list[DecoderLayer], decoder.layers)):
            attentions = (partial(attend, layer, index) for attend in (self._attend_to_self, self._attend_to_source))
            x = layer.blocks(x, *attentions, layer.feed_forward)
        self.position += 1
        if not need_attention:
            return decoder.norm(x), None
        logits = self.queries @ self.keys[:, -1].mT / math.sqrt(self.queries.size(3))  # the last layer's
        return decoder.norm(x), (logits.float() + self.source_bias).softmax(-1).mean(1)

    def move(self, moves: Moves) -> None:
        self.ancestors = moves.follow(self.ancestors)
        self.keys, self.values, self.source_bias = map(moves.compact, (self.keys, self.values, self.source_bias))
        moves.compact(self.cache[..., : self.used, :])
        self.cache = self.cache[: len(moves.rows)]

    def _append_rows(self, width: int) -> None:
        if self.used + width > self.cache.size(4):  # a translation far longer than its source
            self.cache = torch.cat([self.cache, torch.empty_like(self.cache)], 4)
        self.used += width
        itself = self.ancestors.new_full((width, width), -torch.inf)
        itself.diagonal().zero_()
        self.ancestors = torch.cat([self.ancestors, itself.expand(len(self.ancestors), -1, -1)], 2)

    def _attend_to_self(self, layer: DecoderLayer, index: int, x: Tensor) -> Tensor:
        query, new = split_heads(layer.to_queries_keys_values(x), 3, layer.heads).split([1, 2], 1)
        history = self.cache[:, index, :, :, : self.used]
        history[..., -x.size(1) :, :] = new
        return layer.from_self(layer.attend(query[:, 0], history[:, 0], history[:, 1], self.ancestors[:, None]))

    def _attend_to_source(self, layer: DecoderLayer, index: int, x: Tensor) -> Tensor:
        self.queries = split_heads(layer.to_queries(x), 1, layer.heads)[:, 0]
        return layer.from_source(
            layer.attend(self.queries, self.keys[:, index], self.values[:, index], self.source_bias)
        )
