"""The checkpoints of a training, and the files that record a choice among them."""

import io
from pathlib import Path
from typing import Any

import fairseq.checkpoint_utils  # noqa: F401  # the import hook then lets torch load fairseq's checkpoints
import torch

from fairseq_syntax.common.storage import write_atomically

BEST, LAST = "checkpoint_best.pt", "checkpoint_last.pt"
BEST_LOSS, MEAN = "checkpoint_best_loss.pt", "checkpoint_mean.pt"
CANDIDATES = (LAST, BEST_LOSS, MEAN)  # of equals, the first is chosen
CHOICE, PENALTY = "choice.json", "lenpen"
AVERAGED = "averaged_updates"  # in the `extra_state` of a mean
Checkpoint = dict[str, Any]


def read_checkpoint(path: Path) -> Checkpoint:
    """Its tensors are read only when they are used, and a change to them does not reach the file."""
    return torch.load(path, map_location="cpu", mmap=True)


def updates_of(checkpoint: Checkpoint) -> int:
    return checkpoint["optimizer_history"][-1]["num_updates"]


def save_without_optimizer(checkpoint: Checkpoint, path: Path) -> None:
    """With Adam, that leaves a third of the size."""
    content = io.BytesIO()
    torch.save({name: part for name, part in checkpoint.items() if name != "last_optimizer_state"}, content)
    write_atomically(path, content.getvalue())
