"""What an experiment reads from its models' checkpoints."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from fairseq_syntax.evaluation.choosing.files import read_checkpoint, updates_of
from fairseq_syntax.experiment.settings.resolving import Settings, flattened
from fairseq_syntax.model.architectures.model import OBJECTIVES
from fairseq_syntax.training.machine import Machine

TABLES = ("embed_tokens.weight", "output_projection.weight")  # the weights that a model can tie to each other
NO_WEIGHTS = ("version", "_float_tensor", ".mark")  # how the names of buffers end
OUTSIDE_THE_MODEL = (OBJECTIVES, "provenance.")  # how the names start of what never translates


@dataclass(frozen=True)
class Training:
    """What happened, as fairseq recorded it."""

    settings: Settings
    machines: list[Machine]
    parameters: int
    updates: int
    dev_loss: float | None
    seconds: float  # over all attempts, without the start-up and without work that an interruption lost

    @property
    def has_finished(self) -> bool:
        return 0 < self.settings["optimization.max_update"] <= self.updates


def read_training(checkpoint: Path) -> Training | None:
    """None if there is no such file yet."""
    return _read(checkpoint, checkpoint.stat().st_mtime_ns) if checkpoint.is_file() else None


@lru_cache(maxsize=1024)
def _read(path: Path, written: int) -> Training:
    checkpoint = read_checkpoint(path)
    loss = checkpoint["extra_state"].get("val_loss")
    return Training(
        dict(flattened(checkpoint["cfg"])),
        checkpoint["task_state"].get("machines", []),
        _count_parameters(checkpoint["model"]),
        updates_of(checkpoint),
        None if loss is None else float(loss),
        float(checkpoint["extra_state"]["previous_training_time"]),
    )


def _count_parameters(weights: dict[str, Any]) -> int:
    """Of the model that translates. Tied tables count once, and are found by value, since a GPU saves copies."""
    counted: list[torch.Tensor] = []
    for name, weight in weights.items():
        is_copy = name.endswith(TABLES) and any(torch.equal(weight, other) for other in counted)
        if weight.is_floating_point() and not (
            name.endswith(NO_WEIGHTS) or name.startswith(OUTSIDE_THE_MODEL) or is_copy
        ):
            counted.append(weight)
    return sum(weight.numel() for weight in counted)
