"""From all that a finished training has saved to the few checkpoints that are worth decoding."""

import re
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.evaluation.choosing.files import (
    AVERAGED,
    BEST,
    BEST_LOSS,
    LAST,
    MEAN,
    read_checkpoint,
    save_without_optimizer,
    updates_of,
)
from fairseq_syntax.export.averaging import move_to_mean

LAST_FEW = 4
NUMBERED = re.compile(r"checkpoint([0-9]+|_[0-9]+_[0-9]+)\.pt")  # after an epoch, or after a number of updates


def shortlist(folder: Path, last: int = LAST_FEW, tidy: bool = False) -> list[int]:
    """Write the best loss and the mean beside the last checkpoint, and return the updates that the mean has.

    A call that was killed can be repeated, since nothing is removed before both files are whole.
    """
    numbered = [path for path in sorted(folder.glob("checkpoint*.pt")) if NUMBERED.fullmatch(path.name)]
    saved = [path for path in (*numbered, folder / BEST, folder / LAST) if path.is_file()]
    was_tidied = _has_current_mean(folder) and not (folder / BEST).is_file()
    if not (saved or was_tidied):
        raise InputError(f"{folder} has no checkpoint. Name the --save-dir of a finished training.")
    if (folder / BEST).is_file():
        save_without_optimizer(read_checkpoint(folder / BEST), folder / BEST_LOSS)
    if not was_tidied:
        _save_mean([path for path in saved if path.name != BEST] or saved, last, folder / MEAN)
    # The best goes first, so that its absence tells a later call that the mean must not be made again.
    for path in (folder / BEST, *numbered) if tidy else ():
        path.unlink(missing_ok=True)
    return read_checkpoint(folder / MEAN)["extra_state"][AVERAGED]


def _has_current_mean(folder: Path) -> bool:
    """It is stale if the training went on afterwards."""
    mean, last = folder / MEAN, folder / LAST
    return mean.is_file() and (not last.is_file() or len({updates_of(read_checkpoint(p)) for p in (mean, last)}) == 1)


def _save_mean(paths: list[Path], last: int, out: Path) -> None:
    by_updates = {updates_of(read_checkpoint(path)): path for path in paths}  # the last is often a numbered one's copy
    *earlier, newest = updates = sorted(by_updates)[-last:]
    mean = read_checkpoint(by_updates[newest])
    move_to_mean(mean["model"], (read_checkpoint(by_updates[update])["model"] for update in earlier))
    mean["extra_state"] |= {AVERAGED: updates, "val_loss": None}
    save_without_optimizer(mean, out)
