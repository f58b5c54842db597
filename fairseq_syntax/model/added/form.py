"""Wraps any method in the added form. The backbone takes the wrapper for no method, so a baseline's weights fit."""

from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.added.attention import SpanAttention
from fairseq_syntax.model.added.gates import Addition, FactorGate, change, normalize
from fairseq_syntax.model.added.pace import equalize_pace
from fairseq_syntax.model.backbones.base import Backbone
from fairseq_syntax.model.method import EncoderInput, LayerBatch, Method, Objective, SyntaxSource
from fairseq_syntax.model.methods.combined import Combined, lower_config
from fairseq_syntax.model.parts.width import ToWidth


class AddedForm(Method):
    """What a method does decides where its result is added.

    - If it gives each token another vector, that is added to the embeddings.
    - If it leaves the embeddings alone and weighs attention, its factors are gated.
    - If it changes the encoder's input in any other way, the encoder reads that in a second pass, beside the plain one.
    - The states of that pass, or those that its `refine` returns, are added to the tokens' states.

    Embeddings and states reach the method normalized, so that it is the same on any backbone and any trained base.
    Only what goes into the second pass keeps the size that the encoder expects.
    """

    keeps_embeddings = True

    def __init__(
        self,
        config: Any,
        embed_dim: int,
        state_dim: int,
        source: SyntaxSource,
        method_class: type[Method],
        backbone: Backbone,
        dropout: float,
    ) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        self.lower: AddedForm | None = None
        if issubclass(method_class, Combined):  # the lower method adds to the embeddings that the upper one is given
            lower_class, method_class = method_class.parts
            self.lower = AddedForm(lower_config(config), embed_dim, state_dim, source, lower_class, backbone, dropout)
        self.inner = method = method_class(config, embed_dim, state_dim, source)
        if method.make_coverage(state_dim):
            raise InputError("coverage changes the decoder, so it has no added form. Leave out --tree-coverage.")
        parts = [self.lower, method] if self.lower else [method]
        self.feeds = [feed for part in parts for feed in part.feeds]
        self.resolved = {name: value for part in parts for name, value in part.resolved.items()}

        self.to_embeddings: Addition | None = None
        self.factor_gate: FactorGate | None = None
        self.to_second_pass: nn.Module | None = None
        if method_class.forward is not Method.forward:
            if method.enriches_tokens:
                self.to_embeddings = Addition(method.output_dim, embed_dim, dropout)
            elif method.keeps_embeddings:
                self.factor_gate = FactorGate(embed_dim)
            else:
                backbone.initialize(method, [])
                fits = method.output_dim == embed_dim
                self.to_second_pass = nn.Identity() if fits else ToWidth(method.output_dim, embed_dim)

        self.attention: SpanAttention | None = None
        self.to_states: Addition | None = None
        if self.to_second_pass or method_class.refine is not Method.refine:
            self.attention = None if method.one_state_per_token else SpanAttention(state_dim, method.state_dim)
            self.to_states = Addition(method.state_dim, state_dim, dropout)
        for part in self.children():
            if part is not self.lower:
                equalize_pace(part)

    def forward(self, embeddings: Tensor, lengths: Tensor, *batches: LayerBatch) -> EncoderInput:
        if self.lower:
            embeddings = self.lower(embeddings, lengths, *batches[: len(self.lower.feeds)]).vectors
        if self.to_embeddings:
            normalized = normalize(embeddings)
            enriched = self.inner(normalized, lengths, *self._own(batches)).vectors
            return EncoderInput(self.to_embeddings(embeddings, change(enriched, normalized)), lengths)
        output = self.inner(embeddings, lengths, *self._own(batches))
        if self.to_second_pass:
            return EncoderInput(
                embeddings, lengths, beside=replace(output, vectors=self.to_second_pass(output.vectors))
            )
        return self.factor_gate(output) if self.factor_gate else output

    def refine(self, encoded: EncoderInput, *batches: LayerBatch) -> EncoderInput:
        if not self.to_states:
            return encoded
        given = encoded.beside or encoded
        normalized = normalize(given.vectors)
        refined = self.inner.refine(replace(given, vectors=normalized), *self._own(batches))
        if self.attention:
            syntax = self.attention(encoded, refined)
        else:
            syntax = refined.vectors if encoded.beside else change(refined.vectors, normalized)
        return replace(encoded, vectors=self.to_states(encoded.vectors, syntax), beside=None)

    def make_objectives(self, config: Any, state_dim: int, source: SyntaxSource) -> list[tuple[str, Objective]]:
        below = self.lower.make_objectives(lower_config(config), state_dim, source) if self.lower else []
        return below + self.inner.make_objectives(config, state_dim, source)

    def _own(self, batches: tuple[LayerBatch, ...]) -> tuple[LayerBatch, ...]:
        """Return the inner method's batches, which come after those of a lower method."""
        return batches[len(self.feeds) - len(self.inner.feeds) :]
