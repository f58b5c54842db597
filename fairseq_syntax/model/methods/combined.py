"""Two methods in one model: the lower one's output takes the place of the upper one's token embeddings."""

import copy
from dataclasses import fields, make_dataclass
from typing import Any, ClassVar

from torch import Tensor

from fairseq_syntax.model.method import Coverage, EncoderInput, LayerBatch, Method, Objective, SyntaxSource
from fairseq_syntax.model.option import MAIN_LAYER, Role, declared_again
from fairseq_syntax.model.parts.width import ToWidth


class Combined(Method):
    parts: ClassVar[tuple[type[Method], type[Method]]]

    def __init__(self, config: Any, embed_dim: int, state_dim: int, source: SyntaxSource) -> None:
        super().__init__(config, embed_dim, state_dim, source)
        self.lower = self.parts[0](lower_config(config), embed_dim, state_dim, source)
        self.to_width = ToWidth(self.lower.output_dim, embed_dim, bias=False)  # so the upper one keeps its size
        self.upper = self.parts[1](config, embed_dim, state_dim, source)
        self.feeds = self.lower.feeds + self.upper.feeds
        self.resolved = self.lower.resolved | self.upper.resolved
        self.output_dim, self.state_dim = self.upper.output_dim, self.upper.state_dim

    def forward(self, embeddings: Tensor, lengths: Tensor, *batches: LayerBatch) -> EncoderInput:
        below = len(self.lower.feeds)
        tokens = self.to_width(self.lower(embeddings, lengths, *batches[:below]).vectors)
        return self.upper(tokens.to(embeddings.dtype), lengths, *batches[below:])

    def refine(self, encoded: EncoderInput, *batches: LayerBatch) -> EncoderInput:
        return self.upper.refine(encoded, *batches[len(self.lower.feeds) :])

    def start_in_place_of(self, embedding_size: Tensor) -> None:
        self.lower.start_in_place_of(embedding_size)
        self.upper.start_in_place_of(embedding_size)

    def make_coverage(self, query_dim: int) -> Coverage | None:
        return self.upper.make_coverage(query_dim)

    def make_objectives(self, config: Any, state_dim: int, source: SyntaxSource) -> list[tuple[str, Objective]]:
        below = self.lower.make_objectives(lower_config(config), state_dim, source)
        return below + self.upper.make_objectives(config, state_dim, source)


def lower_config(config: Any) -> Any:
    """Return the config that the lower part of a combined method reads, with --lower-layer as its --syntax-layer."""
    copied = copy.deepcopy(config)
    if layer := getattr(config, "lower_layer", None):
        copied.syntax_layer = layer
    return copied


def combine(lower: type[Method], upper: type[Method]) -> type[Method]:
    """Make a method that feeds the output of `lower` to `upper`, and has the flags of both.

    Its --syntax-layer belongs to the upper method, and its --lower-layer to the lower one.
    """
    if not lower.enriches_tokens or issubclass(upper, Combined):
        raise ValueError(
            f"{lower.__name__} cannot go under {upper.__name__}: combine one that enriches tokens with one other"
        )
    own: list[Any] = []
    for field in fields(lower.Config):
        if field.name == MAIN_LAYER:
            own.append(("lower_layer", str, declared_again(field, role=Role.LAYER)))
        elif (small := field.metadata.get("small_below")) is not None:
            own.append((field.name, field.type, declared_again(field, small_recurrent=small)))
    config = make_dataclass("Config", own, bases=tuple(dict.fromkeys([upper.Config, lower.Config])))
    form = "added" if "added" in (lower.default_form, upper.default_form) else "paper"
    rate = lower.small_recurrent_rate or upper.small_recurrent_rate
    attributes = {"parts": (lower, upper), "Config": config, "default_form": form, "small_recurrent_rate": rate}
    return type(lower.__name__ + upper.__name__, (Combined,), attributes)
