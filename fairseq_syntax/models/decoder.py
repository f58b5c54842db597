"""Wraps the backbone's decoder in fairseq's incremental interface."""

from typing import Any

from fairseq.data import Dictionary
from fairseq.models import FairseqIncrementalDecoder
from torch import Tensor, nn

from fairseq_syntax.kernels.packing import PackableLinear
from fairseq_syntax.modules.backbones.base import Decoder, Memory
from fairseq_syntax.modules.sequences import left_padding, rotation, select


class SyntaxDecoder(FairseqIncrementalDecoder):
    def __init__(self, dictionary: Dictionary, embed_dim: int, backbone: Decoder, left_padded: bool) -> None:
        super().__init__(dictionary)
        self.embed_tokens = nn.Embedding(len(dictionary), embed_dim)
        self.backbone = backbone
        self.output_projection = PackableLinear(backbone.output_dim, len(dictionary))
        nn.init.zeros_(self.output_projection.bias)
        self.left_padded = left_padded
        self.need_attention = False

    def extract_features(
        self, prev_output_tokens: Tensor, encoder_out: Memory, incremental_state: dict | None = None
    ) -> tuple[Tensor, dict[str, Any]]:
        """Return the features [batch, steps, dim].

        The attention, if asked for, is over the source tokens, with any padding on the right.
        """
        tokens, state = prev_output_tokens, None
        if incremental_state is not None:
            tokens, state = (
                tokens[:, -1:],
                incremental_state.setdefault(self._get_full_incremental_state_key("state"), {}),
            )
        shifts = left_padding(tokens, self.dictionary.pad()) if self.left_padded and state is None else None
        if shifts is not None:
            tokens = tokens.gather(1, rotation(shifts, tokens.size(1)))
        features, attention = self.backbone(self.embed_tokens(tokens), encoder_out, state, self.need_attention)
        if attention is not None:
            attention = attention.float()
            attention = attention @ encoder_out["token_shares"] if "token_shares" in encoder_out else attention
        if shifts is not None:
            back = rotation(-shifts, tokens.size(1))
            features, attention = select(features, back), None if attention is None else select(attention, back)
        return features, {"attn": attention}

    def forward(
        self, prev_output_tokens: Tensor, encoder_out: Memory, incremental_state: dict | None = None
    ) -> tuple[Tensor, dict[str, Any]]:
        features, extra = self.extract_features(prev_output_tokens, encoder_out, incremental_state)
        return self.output_layer(features), extra

    def output_layer(self, features: Tensor) -> Tensor:
        return self.output_projection(features)

    def reorder_incremental_state(self, incremental_state: dict, new_order: Tensor) -> None:
        state = self.get_incremental_state(incremental_state, "state") or {}
        state.update({name: tensor.index_select(0, new_order) for name, tensor in state.items()})

    def make_generation_fast_(self, need_attn: object = False, **kwargs: object) -> None:
        self.need_attention = bool(need_attn)
