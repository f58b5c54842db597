"""Any method in the added form. To the backbone it looks like no method at all, so the plain weights fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import Tensor

from fairseq_syntax.errors import InputError
from fairseq_syntax.modules.added.attention import SpanAttention
from fairseq_syntax.modules.added.gates import Addition, FactorGate, change
from fairseq_syntax.modules.backbones.base import Reader
from fairseq_syntax.modules.method import EncoderInput, LayerBatch, Method, SyntaxSource
from fairseq_syntax.modules.methods.combined import Combined, lower_config


class AddedForm(Method):
    """What a method does decides where its result is added.

    - If it gives each token another vector, that is added to the embeddings.
    - If it leaves the embeddings alone and weighs attention, its factors are gated.
    - If it changes the encoder's input in any other way, an encoder of its own reads that, beside the plain one.
    - The states of that encoder, or those that its `refine` returns, are added to the tokens' states.
    """

    keeps_embeddings = True

    def __init__(
        self,
        config: Any,
        embed_dim: int,
        state_dim: int,
        source: SyntaxSource,
        method_class: type[Method],
        make_reader: Callable[[int], Reader],
        dropout: float,
    ) -> None:
        """`make_reader` builds an encoder like the plain one, for input of a given width."""
        super().__init__(config, embed_dim, state_dim, source)
        self.lower: AddedForm | None = None
        if issubclass(method_class, Combined):  # the lower method adds to the embeddings that the upper one is given
            lower_class, method_class = method_class.parts
            self.lower = AddedForm(
                lower_config(config), embed_dim, state_dim, source, lower_class, make_reader, dropout
            )
        self.inner = method = method_class(config, embed_dim, state_dim, source)
        if method.make_coverage(state_dim):
            raise InputError("coverage changes the decoder, so it has no added form. Leave out --tree-coverage.")
        parts = [self.lower, method] if self.lower else [method]
        self.feeds = [feed for part in parts for feed in part.feeds]
        self.resolved = {name: value for part in parts for name, value in part.resolved.items()}

        self.to_embeddings: Addition | None = None
        self.factor_gate: FactorGate | None = None
        self.reader: Reader | None = None
        if method_class.forward is not Method.forward:
            if method.enriches_tokens:
                self.to_embeddings = Addition(method.output_dim, embed_dim, dropout)
            elif method.keeps_embeddings:
                self.factor_gate = FactorGate(embed_dim)
            else:
                self.reader = make_reader(method.output_dim)

        self.attention: SpanAttention | None = None
        self.to_states: Addition | None = None
        if self.reader or method_class.refine is not Method.refine:
            self.attention = None if method.one_state_per_token else SpanAttention(state_dim, method.state_dim)
            self.to_states = Addition(method.state_dim, state_dim, dropout)

    def forward(self, embeddings: Tensor, lengths: Tensor, *batches: LayerBatch) -> EncoderInput:
        if self.lower:
            embeddings = self.lower(embeddings, lengths, *batches[: len(self.lower.feeds)]).vectors
        output = self.inner(embeddings, lengths, *self._own(batches))
        plain = EncoderInput(embeddings, lengths)
        if self.to_embeddings:
            plain.vectors = self.to_embeddings(embeddings, change(output.vectors, embeddings))
        if self.factor_gate:
            plain = self.factor_gate(output)
        if self.reader:
            plain.beside = self.reader(output, lengths)
        return plain

    def refine(self, encoded: EncoderInput, *batches: LayerBatch) -> EncoderInput:
        if not self.to_states:
            return encoded
        refined = self.inner.refine(encoded.beside or replace(encoded), *self._own(batches))
        if self.attention:
            syntax = self.attention(encoded, refined)
        else:
            syntax = refined.vectors if self.reader else change(refined.vectors, encoded.vectors)
        return replace(encoded, vectors=self.to_states(encoded.vectors, syntax), beside=None)

    def _own(self, batches: tuple[LayerBatch, ...]) -> tuple[LayerBatch, ...]:
        """The batches of the inner method, which come after those of a lower one."""
        return batches[len(self.feeds) - len(self.inner.feeds) :]
