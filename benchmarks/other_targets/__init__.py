"""A --user-dir with the targets that were tried beside tree targets: other controls, and the other layers."""

from dataclasses import dataclass

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax import Method, Objective, Role, Scores, length_mask, option, register_method
from fairseq_syntax.model.method import SyntaxSource
from fairseq_syntax.model.methods.forest_spans import PhraseBatch, Phrases
from fairseq_syntax.model.methods.sawr import StoredStates
from fairseq_syntax.model.parts.labels import LabelEmbedding
from fairseq_syntax.model.parts.live_parser import StateBatch
from fairseq_syntax.model.tree_targets import ARC_DIM, USUAL_WEIGHT, ArcBatch, Arcs, TreeTargets
from fairseq_syntax.syntax.data_bin.layer_info import LayerInfo
from fairseq_syntax.syntax.data_bin.records import Record


class OwnClass(Arcs):
    """From the surface control: the longest word stays the head, and a word names its own class."""

    def collate(self, records: list[Record], width: int) -> ArcBatch:
        return super().collate([record | {"relations": np.roll(record["relations"], 1)} for record in records], width)


class NearestHead(Arcs):
    """From the surface control: the head is the next word of an even class, and a word names its head's class."""

    def collate(self, records: list[Record], width: int) -> ArcBatch:
        return super().collate([record | self._arcs(record["relations"]) for record in records], width)

    @staticmethod
    def _arcs(next_classes: np.ndarray) -> Record:
        last = len(next_classes) - 1
        before_heads = np.append(np.flatnonzero(next_classes[:last] % 2 == 0), last)
        before = before_heads[np.searchsorted(before_heads, np.arange(last + 1))]
        return {"heads": np.where(before == last, 0, before + 2), "relations": next_classes[before]}


def control(feed: type[Arcs]) -> type[Method]:
    class Control(Method):
        @dataclass
        class Config:
            class_layer: str = option("dependency", "give this the surface control", role=Role.TARGETS)

        def make_objectives(self, config: Config, state_dim: int, source: SyntaxSource) -> list[tuple[str, Objective]]:
            layer = source.layer(config.class_layer, ["dependency"])
            targets = TreeTargets(layer, state_dim, USUAL_WEIGHT)
            targets.feeds = [feed(layer)]
            return [("control", targets)]

    return Control


class PredictStates(Objective[StateBatch]):
    """The squared error against the parser's standardized states. Its weight makes it as large as the tree's loss."""

    def __init__(self, layer: LayerInfo, state_dim: int) -> None:
        super().__init__([StoredStates(layer)], 6 * USUAL_WEIGHT)
        self.to_states = nn.Linear(state_dim, layer.dim)

    def forward(self, states: Tensor, lengths: Tensor, batch: StateBatch) -> Scores:
        wanted = F.layer_norm(batch["states"].float(), batch["states"].shape[2:])
        return Scores((self.to_states(states).float() - wanted).square().mean(2), length_mask(lengths, states.size(1)))


class StateTargets(Method):
    @dataclass
    class Config:
        state_layer: str = option("states", "the parser's states to predict", role=Role.TARGETS)

    def make_objectives(self, config: Config, state_dim: int, source: SyntaxSource) -> list[tuple[str, Objective]]:
        return [("state", PredictStates(source.layer(config.state_layer, ["states"]), state_dim))]


class PredictSpans(Objective[PhraseBatch]):
    """A phrase's first token names its last token, and the two name its label. Each phrase counts by its posterior."""

    def __init__(self, layer: LayerInfo, state_dim: int) -> None:
        super().__init__([Phrases(layer)], USUAL_WEIGHT)
        self.to_ends = nn.Linear(state_dim, 2 * ARC_DIM)
        self.labels = LabelEmbedding(layer.labels, 2 * state_dim)
        nn.init.uniform_(self.labels.weight, -(state_dim**-0.5), state_dim**-0.5)

    def forward(self, states: Tensor, lengths: Tensor, batch: PhraseBatch) -> Scores:
        first, last = batch["spans"][..., :1], (batch["spans"][..., 1:] - 1).clamp(min=0)  # [batch, phrases, 1]
        starts, ends = self.to_ends(states).chunk(2, 2)
        end_logits = (starts.take_along_dim(first, 1) @ ends.mT).float() * ARC_DIM**-0.5  # [batch, phrases, tokens]
        end_logits = end_logits.masked_fill(~length_mask(lengths, states.size(1))[:, None], -np.inf)
        borders = [states.take_along_dim(token, 1) for token in (first, last)]
        label_logits = sum(map(F.linear, borders, self.labels.weight.chunk(2, 1))).float()
        losses = F.cross_entropy(end_logits.mT, last[..., 0], reduction="none")
        losses = losses + F.cross_entropy(label_logits.mT, batch["labels"], reduction="none")
        return Scores(losses * batch["posteriors"], batch["posteriors"] > 0)


class SpanTargets(Method):
    @dataclass
    class Config:
        span_layer: str = option("forest", "the forests whose phrases to predict", role=Role.TARGETS)

    def make_objectives(self, config: Config, state_dim: int, source: SyntaxSource) -> list[tuple[str, Objective]]:
        return [("span", PredictSpans(source.layer(config.span_layer, ["forest"]), state_dim))]


register_method(control(OwnClass), None, "transformer_own_class")
register_method(control(NearestHead), None, "transformer_nearest_head")
register_method(StateTargets, None, "transformer_state_targets")
register_method(SpanTargets, None, "transformer_span_targets")
