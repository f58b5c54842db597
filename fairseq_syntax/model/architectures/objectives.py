"""The losses that a model has beside the translation's. Only a model that is built for training has any."""

import re

import torch
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.architectures.options import ModelConfig, setting
from fairseq_syntax.model.method import Feed, Method, Objective, SyntaxSource
from fairseq_syntax.model.tree_targets import TreeTargets


class Objectives(nn.Module):
    share: Tensor  # of each weight, in the warm-up. It is a tensor so that a CUDA graph sees it change.

    def __init__(self) -> None:
        super().__init__()
        self.by_name: dict[str, Objective] = {}
        self.warmup = 0  # in updates

    @property
    def feeds(self) -> list[Feed]:
        return [feed for objective in self.by_name.values() for feed in objective.feeds]

    def build(self, method: Method, config: ModelConfig, state_dim: int, source: SyntaxSource) -> None:
        """Add the method's own objectives, and the tree targets that any architecture can have."""
        objectives = list(method.make_objectives(config, state_dim, source))
        if weight := setting(config, "targets_weight"):
            layer = source.layer(setting(config, "targets_layer"), ["dependency"])
            objectives.append(("tree", TreeTargets(layer, state_dim, weight)))
        for name, objective in objectives:
            if name in (*self.by_name, "nll") or not re.fullmatch(r"\w+", name):
                raise InputError(f'"{name}" cannot name a loss. Give each its own name, of letters, digits and _.')
            self.by_name[name] = objective
            self.add_module(f"{name}_loss", objective)

    def warm_up(self, updates: int) -> None:
        """Let the weights rise from 0 over the first updates."""
        if updates and self.by_name:
            self.warmup = updates
            self.register_buffer("share", torch.ones(()), persistent=False)

    def begin_update(self, earlier_updates: int) -> None:
        if earlier_updates < self.warmup:
            self.share.fill_((earlier_updates + 1) / self.warmup)

    def weight_of(self, objective: Objective) -> float | Tensor:
        return objective.weight * self.share.float() if self.warmup else objective.weight

    def fit(self, weights: dict[str, Tensor], prefix: str) -> None:
        """Make a checkpoint's weights loadable: drop those of unused objectives, and let new ones keep their start."""
        own = self.state_dict(prefix=prefix)
        for name in [name for name in weights if name.startswith(prefix) and name not in own]:
            del weights[name]
        weights.update({name: weight for name, weight in own.items() if name not in weights})
