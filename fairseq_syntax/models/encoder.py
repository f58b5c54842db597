"""The encoder embeds the tokens, applies the method, and runs the backbone's encoder."""

import torch
from fairseq.data import Dictionary
from fairseq.models import FairseqEncoder
from torch import Tensor, nn

from fairseq_syntax.modules.backbones.base import Encoder, Memory
from fairseq_syntax.modules.method import LayerBatch, Method
from fairseq_syntax.modules.sequences import length_mask, pad_on_the_right, span_mask


class SyntaxEncoder(FairseqEncoder):
    def __init__(self, dictionary: Dictionary, embed_dim: int, method: Method, backbone: Encoder) -> None:
        super().__init__(dictionary)
        self.embed_tokens = nn.Embedding(len(dictionary), embed_dim)
        self.method = method
        self.backbone = backbone
        self.need_attention = False

    def start_method(self) -> None:
        """Let the method fit its first weights to the size of the embeddings, once those have theirs."""
        size = self.embed_tokens.weight.detach().square().mean().sqrt()
        self.method.start_in_place_of(size * self.backbone.embedding_scale)

    def forward(self, src_tokens: Tensor, src_lengths: Tensor, syntax: dict[str, LayerBatch] | None = None) -> Memory:
        """`src_tokens` [batch, tokens] may be padded on either side. `syntax` has a batch for each feed."""
        embeddings = self.embed_tokens(pad_on_the_right(src_tokens, self.dictionary.pad()))
        batches = [(syntax or {})[feed.key] for feed in self.method.feeds]
        source = self.method(embeddings * self.backbone.embedding_scale, src_lengths, *batches)
        encoded = self.method.refine(self.backbone(source, src_lengths), *batches)
        mask = length_mask(encoded.lengths, encoded.vectors.size(1))
        memory = self.backbone.memorize(encoded.vectors, mask, encoded.weights) | encoded.for_coverage
        memory["sentence"] = torch.arange(len(src_tokens), device=src_tokens.device)
        if self.need_attention and encoded.spans is not None:
            covered = span_mask(encoded.spans, src_tokens.size(1))
            memory["token_shares"] = covered / covered.sum(-1, keepdim=True).clamp(min=1)  # [batch, positions, tokens]
        return memory

    def reorder_encoder_out(self, encoder_out: Memory, new_order: Tensor) -> Memory:
        # Beam search mostly reorders the hypotheses within each sentence, which share their memory.
        if torch.equal(encoder_out["sentence"][new_order], encoder_out["sentence"]):
            return encoder_out
        return {name: tensor.index_select(0, new_order) for name, tensor in encoder_out.items()}

    def make_generation_fast_(self, need_attn: object = False, **kwargs: object) -> None:
        self.need_attention = bool(need_attn)
