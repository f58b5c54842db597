"""Wraps the backbone's decoder in fairseq's incremental interface."""

import math
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqIncrementalDecoder
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import left_padding, rotation, select
from fairseq_syntax.model.architectures.encoder import reorder_memory
from fairseq_syntax.model.backbones.base import Decoder, DecoderState, Memory
from fairseq_syntax.model.kernels.packing import PackableLinear

STEPS_OF_ROOM = 4  # fairseq's search copies the whole cache at each step, so the cache grows by little at a time


def on_tokens(attention: Tensor | None, memory: Memory) -> Tensor | None:
    """Share the attention on each of a method's positions among its tokens."""
    if attention is None:
        return None
    return attention.float() @ memory["token_shares"] if "token_shares" in memory else attention.float()


NEVER = -1000.0  # the output bias of a token that must have no probability. It is finite for label smoothing's sake.


class SyntaxDecoder(FairseqIncrementalDecoder):
    def __init__(
        self, dictionary: Dictionary, embed_dim: int, backbone: Decoder, left_padded: bool, opening: Tensor
    ) -> None:
        """`opening` has the ids with which a pretrained model begins each target, in place of fairseq's end token."""
        super().__init__(dictionary)
        self.embed_tokens = nn.Embedding(len(dictionary), embed_dim)
        self.backbone = backbone
        self.output_projection = PackableLinear(backbone.output_dim, len(dictionary))
        nn.init.zeros_(self.output_projection.bias)
        self.left_padded = left_padded
        self.need_attention = False
        self.opening: Tensor
        self.register_buffer("opening", opening, persistent=False)
        self.lead = max(len(opening) - 1, 0)  # the steps that come before the first prediction

    def keep_the_form_of_its_family(self) -> None:
        """Train nothing that a pretrained model lacks: the output's bias, and the row of a <s> that only fairseq has.

        Label smoothing would push that row further at every step, until it outweighed the bias that bans the token.
        """
        output, row = self.output_projection, self.dictionary.bos()
        output.bias.requires_grad = False

        def without_that_row(gradient: Tensor) -> None:
            gradient[row].mul_(output.bias[row] > NEVER / 2)

        output.weight.register_hook(without_that_row)

    def extract_features(
        self, prev_output_tokens: Tensor, encoder_out: Memory, incremental_state: dict | None = None
    ) -> tuple[Tensor, dict[str, Any]]:
        """Return the features [batch, steps, dim].

        The attention, if asked for, is over the source tokens, with any padding on the right.
        """
        if incremental_state is not None:
            progress = incremental_state.setdefault(self._get_full_incremental_state_key("progress"), {})
            features, attention = self._next_step(prev_output_tokens[:, -1:], encoder_out, progress)
            return features, {"attn": on_tokens(attention, encoder_out)}
        tokens = prev_output_tokens
        shifts = left_padding(tokens, self.dictionary.pad()) if self.left_padded else None
        if shifts is not None:
            tokens = tokens.gather(1, rotation(shifts, tokens.size(1)))
        if len(self.opening):
            tokens = torch.cat([self.opening.expand(len(tokens), -1), tokens[:, 1:]], 1)
        features, attention = self.backbone(self.embed_tokens(tokens), encoder_out, self.need_attention)
        if self.lead:
            features, attention = features[:, self.lead :], None if attention is None else attention[:, self.lead :]
        attention = on_tokens(attention, encoder_out)
        if shifts is not None:
            back = rotation(-shifts, features.size(1))
            features, attention = select(features, back), None if attention is None else select(attention, back)
        return features, {"attn": attention}

    def start(self, memory: Memory, beam: int, expected_steps: int) -> DecoderState:
        """This, `make_room` and `step` are the backbone's, but count the steps from the first prediction."""
        state = self.backbone.start(memory, beam, expected_steps + self.lead)
        for step in range(self.lead):
            embeddings = self.embed_tokens(self.opening[step].expand(len(memory["sentence"]), beam))
            self.backbone.step(embeddings, state, self.opening.new_full([1], step), step + 1, False)
        return state

    def make_room(self, state: DecoderState, steps: int) -> None:
        self.backbone.make_room(state, steps + self.lead)

    def step(
        self, tokens: Tensor, state: DecoderState, position: Tensor, steps: int | None
    ) -> tuple[Tensor, Tensor | None]:
        if len(self.opening):
            tokens = torch.where(position == 0, self.opening[-1], tokens)
        if self.lead:
            position, steps = position + self.lead, steps and steps + self.lead
        return self.backbone.step(self.embed_tokens(tokens), state, position, steps, self.need_attention)

    def _next_step(self, tokens: Tensor, memory: Memory, progress: dict[str, Any]) -> tuple[Tensor, Tensor | None]:
        """Take a step of fairseq's own search, in which each hypothesis counts as a sentence with a beam of one."""
        if not progress:
            progress.update(state=self.start(memory, 1, STEPS_OF_ROOM), steps=0)
        state, position = progress["state"], tokens.new_full([1], progress["steps"])
        progress["steps"] += 1
        self.make_room(state, math.ceil(progress["steps"] / STEPS_OF_ROOM) * STEPS_OF_ROOM)
        return self.step(tokens, state, position, progress["steps"])

    def forward(
        self, prev_output_tokens: Tensor, encoder_out: Memory, incremental_state: dict | None = None
    ) -> tuple[Tensor, dict[str, Any]]:
        features, extra = self.extract_features(prev_output_tokens, encoder_out, incremental_state)
        return self.output_layer(features), extra

    def output_layer(self, features: Tensor) -> Tensor:
        return self.output_projection(features)

    def reorder_incremental_state(self, incremental_state: dict, new_order: Tensor) -> None:
        if progress := self.get_incremental_state(incremental_state, "progress"):
            state = progress["state"]
            state["memory"] = reorder_memory(state["memory"], new_order)
            for part in (state["cache"], state["own"]):
                part.update({name: tensor.index_select(0, new_order) for name, tensor in part.items()})

    def make_generation_fast_(self, need_attn: object = False, **kwargs: object) -> None:
        self.need_attention = bool(need_attn)
