"""The encoder embeds the tokens, applies the method, and runs the backbone's encoder."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from fairseq.data import Dictionary
from fairseq.models import FairseqEncoder
from torch import Tensor, nn

from fairseq_syntax.common.tensors.sequences import length_mask, pad_on_the_right, span_mask
from fairseq_syntax.model.architectures.frame import Frame
from fairseq_syntax.model.backbones.base import Encoder, Memory
from fairseq_syntax.model.method import EncoderInput, LayerBatch, Method


class SyntaxEncoder(FairseqEncoder):
    def __init__(
        self, dictionary: Dictionary, embed_dim: int, method: Method, backbone: Encoder, frame: Frame | None
    ) -> None:
        super().__init__(dictionary)
        self.embed_tokens = nn.Embedding(len(dictionary), embed_dim)
        self.method = method
        self.backbone = backbone
        self.frame = frame
        self.need_attention = False

    def start_method(self) -> None:
        """Let the method fit its first weights to the size of the embeddings, once those have theirs."""
        size = self.embed_tokens.weight.detach().square().mean().sqrt()
        self.method.start_in_place_of(size * self.backbone.embedding_scale)

    def forward(
        self,
        src_tokens: Tensor,
        src_lengths: Tensor,
        syntax: dict[str, LayerBatch] | None = None,
        room: Callable[[int], int] | None = None,
        with_token_states: bool = False,
    ) -> Memory:
        """`src_tokens` [batch, tokens] may be padded on either side. `syntax` has a batch for each feed.

        `room` maps a number of positions to the number that the memory is padded to. `with_token_states` adds what
        objectives read: the backbone's top state of each token, before the method refines it.
        """
        embeddings = self.embed_tokens(pad_on_the_right(src_tokens, self.dictionary.pad()))
        batches = [(syntax or {})[feed.key] for feed in self.method.feeds]
        source = self.method(embeddings * self.backbone.embedding_scale, src_lengths, *batches)
        top, frame_states = self._encode(source, src_lengths)
        encoded = self.method.refine(top, *batches)
        if room:
            encoded = _widened(encoded, room(encoded.vectors.size(1)))
        memory = self._memorize(encoded, frame_states)
        memory |= {name: tensor.clone() for name, tensor in encoded.for_coverage.items()}  # a search moves their rows
        memory["sentence"] = torch.arange(len(src_tokens), device=src_tokens.device)
        if self.need_attention and (encoded.spans is not None or self.frame):
            memory["token_shares"] = self._token_shares(
                encoded, room(src_tokens.size(1)) if room else src_tokens.size(1)
            )
        if with_token_states:
            memory["token_states"] = token_states(top, src_tokens.size(1))
        return memory

    def _encode(self, source: EncoderInput, lengths: Tensor) -> tuple[EncoderInput, Tensor | None]:
        """Return the backbone's states of the source, and those of any frame."""
        if not self.frame:
            return self.backbone(source, lengths), None
        vectors = self.embed_tokens(self.frame.ids) * self.backbone.embedding_scale
        return self.frame.encode(source, vectors, lambda framed: self.backbone(framed, lengths))

    def _memorize(self, encoded: EncoderInput, frame_states: Tensor | None) -> Memory:
        """A frame's states come last, since the decoder's attention does not depend on their order."""
        states, weights = encoded.vectors, encoded.weights
        mask = length_mask(encoded.lengths, states.size(1))
        if frame_states is not None:
            states, more = torch.cat([states, frame_states], 1), (0, frame_states.size(1))
            mask, weights = F.pad(mask, more, value=True), None if weights is None else F.pad(weights, more, value=1.0)
        return self.backbone.memorize(states, mask, weights)

    def _token_shares(self, encoded: EncoderInput, tokens: int) -> Tensor:
        """Share each position of the memory among its tokens: [batch, positions, tokens]. A frame has no tokens."""
        batch, positions, _ = encoded.vectors.shape
        if encoded.spans is None:
            shares = torch.eye(positions, tokens, device=encoded.vectors.device).expand(batch, -1, -1)
        else:
            covered = span_mask(encoded.spans, tokens)
            shares = covered / covered.sum(-1, keepdim=True).clamp(min=1)
        return F.pad(shares, (0, 0, 0, len(self.frame.ids))) if self.frame else shares

    def reorder_encoder_out(self, encoder_out: Memory, new_order: Tensor) -> Memory:
        return reorder_memory(encoder_out, new_order)

    def make_generation_fast_(self, need_attn: object = False, **kwargs: object) -> None:
        self.need_attention = bool(need_attn)


def reorder_memory(memory: Memory, new_order: Tensor) -> Memory:
    # Beam search mostly reorders the hypotheses within each sentence, which share their memory.
    if torch.equal(memory["sentence"][new_order], memory["sentence"]):
        return memory
    return {name: tensor.index_select(0, new_order) for name, tensor in memory.items()}


def token_states(encoded: EncoderInput, tokens: int) -> Tensor:
    """Return [batch, tokens, dim]. If positions are spans, a token gets the mean of the narrowest that hold it."""
    if encoded.spans is None:
        return encoded.vectors
    is_symbol = length_mask(encoded.lengths, encoded.vectors.size(1))
    holds = span_mask(encoded.spans, tokens) & is_symbol[..., None]  # [batch, positions, tokens]
    widths = encoded.spans.diff().where(holds, tokens + 1)
    narrowest = (holds & (widths == widths.amin(1, keepdim=True))).to(encoded.vectors.dtype)
    return (narrowest / narrowest.sum(1, keepdim=True).clamp(min=1)).mT @ encoded.vectors


def _widened(encoded: EncoderInput, positions: int) -> EncoderInput:
    def widen(tensor: Any) -> Any:
        if tensor is None or tensor.shape[:2] != encoded.vectors.shape[:2]:  # it has no row for each position
            return tensor
        return F.pad(tensor, (0, 0) * (tensor.dim() - 2) + (0, positions - tensor.size(1)))

    return EncoderInput(
        widen(encoded.vectors),
        encoded.lengths,
        weights=widen(encoded.weights),
        spans=widen(encoded.spans),
        for_coverage={name: widen(tensor) for name, tensor in encoded.for_coverage.items()},
    )
