"""What an experiment reads from its models' checkpoints."""

from pathlib import Path
from typing import Any

import fairseq.checkpoint_utils  # noqa: F401  # the import hook then lets torch load fairseq's checkpoints
import torch

BEST, LAST = "checkpoint_best.pt", "checkpoint_last.pt"
TABLES = ("embed_tokens.weight", "output_projection.weight")  # the weights that a model can tie to each other
NO_WEIGHTS = ("version", "_float_tensor")  # how the names of fairseq's own buffers end
REPORTED = {
    "optimization": ("lr", "max_update"),
    "lr_scheduler": ("_name", "warmup_updates"),
    "criterion": ("label_smoothing",),
    "model": ("dropout",),
}


def _load(path: Path) -> dict[str, Any]:
    return torch.load(path, map_location="cpu", mmap=True)


def has_finished(last: Path) -> bool:
    if not last.is_file():
        return False
    checkpoint = _load(last)
    return 0 < checkpoint["cfg"]["optimization"]["max_update"] <= checkpoint["optimizer_history"][-1]["num_updates"]


def dev_loss(best: Path) -> float:
    return float(_load(best)["extra_state"]["val_loss"])


def training_seconds(last: Path) -> float:
    """Over all attempts, without the start-up and without work that an interruption lost."""
    return float(_load(last)["extra_state"]["previous_training_time"])


def count_parameters(path: Path) -> int:
    """Tied tables count once. They are found by their values, since saving from a GPU copies each."""
    counted: list[torch.Tensor] = []
    for name, weight in _load(path)["model"].items():
        is_copy = name.endswith(TABLES) and any(torch.equal(weight, other) for other in counted)
        if weight.is_floating_point() and not name.endswith(NO_WEIGHTS) and not is_copy:
            counted.append(weight)
    return sum(weight.numel() for weight in counted)


def training_settings(path: Path) -> list[str]:
    """The values that a reader wants of every training, written as Hydra overrides."""
    config = _load(path)["cfg"]
    values = {f"{group}.{name}": config[group].get(name) for group, names in REPORTED.items() for name in names}
    for name in ("batch_size", "max_tokens"):  # fairseq counts them for each device
        if size := config["dataset"][name]:
            values[f"dataset.{name}"] = size * config["distributed_training"]["distributed_world_size"]
    return [f"{name}={value}".replace(" ", "") for name, value in values.items() if value is not None]
