"""The settings that follow the corpus's size: the number of updates, their warm-up, and when to validate."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from fairseq.data.data_utils import batch_by_size

from fairseq_syntax.experiment.settings.effects import SENTENCES, TOKENS
from fairseq_syntax.experiment.settings.resolving import Settings

UPDATES, WARM_UP = "optimization.max_update", "lr_scheduler.warmup_updates"
LEFT_OPEN = "???"  # Hydra's mark for a value that a config file leaves to its user
UPDATES_BETWEEN_SAVES = "checkpoint.save_interval_updates"  # fairseq validates whenever it saves within an epoch
EPOCHS_BETWEEN_SAVES = ("checkpoint.save_interval", "dataset.validate_interval")

EPOCHS = {"small": 8, "strong": 30}  # by size. The papers' config files have fixed numbers.
FEWEST_UPDATES, MOST_UPDATES = 2000, 100_000
FURTHER_SHARE = 1 / 4  # of those updates, for a base model
# Of the updates, by the config's name.
WARM_UP_SHARES = {
    "lstm_small": 200 / 5000,
    "transformer_small": 500 / 5000,
    "transformer_strong": 800 / 12_000,
    "from_base_model": 200 / 1250,
    "from_pretrained": 1 / 10,
}
LONGEST_WARM_UP = 4000
FEWEST_VALIDATIONS, MOST_VALIDATIONS = 8, 40
SHORTEST_INTERVAL, LONGEST_INTERVAL = 100, 4000  # in updates, between validations within an epoch
ASSUMED_PAIRS, ASSUMED_TOKENS = 50_000, 30  # of a corpus that is not made yet, and of each of its sentences

TrainingText = tuple[Path, Path] | None  # the source and the target, or None before they are made


@dataclass(frozen=True)
class Schedule:
    epochs: int
    share: float  # of those epochs' updates
    warm_up_share: float
    open_keys: tuple[str, ...]  # the settings that it decides, since neither the configs nor the user have

    def values(self, settings: Settings, batch: Settings, text: TrainingText) -> Settings:
        """They depend on the corpus and the size of an update, and not on the system or the number of devices."""
        passes = settings["optimization.update_freq"][0]
        epoch = _updates_in_epoch(text, batch.get(SENTENCES, 0) * passes, batch.get(TOKENS, 0) * passes)
        updates = settings[UPDATES]
        if UPDATES in self.open_keys or not isinstance(updates, int):
            # Two digits are enough, and a few pairs more or less then change nothing.
            whole = int(float(f"{self.epochs * epoch:.2g}"))
            updates = round(self.share * min(max(whole, FEWEST_UPDATES), MOST_UPDATES))
        warm_up = min(max(round(self.warm_up_share * updates), 1), LONGEST_WARM_UP)
        values = {UPDATES: updates, WARM_UP: warm_up} | _validation(updates, epoch)
        return {key: value for key, value in values.items() if key in self.open_keys}


def schedule_of(size: str, config_name: str, given: Settings) -> Schedule | None:
    """`given` has the values of the config files, and over them those of the flags."""
    if size not in EPOCHS:
        return None
    open_keys = [key for key in (UPDATES, WARM_UP) if given.get(key) == LEFT_OPEN]
    open_keys += [key for key in (UPDATES_BETWEEN_SAVES, *EPOCHS_BETWEEN_SAVES) if key not in given]
    share = FURTHER_SHARE if "model.base_model" in given else 1
    return Schedule(EPOCHS[size], share, WARM_UP_SHARES[config_name], tuple(open_keys))


def _validation(updates: int, epoch: int) -> Settings:
    """fairseq validates after each epoch, which is too seldom for a huge corpus and too often for a tiny one."""
    interval = min(max(updates // FEWEST_VALIDATIONS, SHORTEST_INTERVAL), LONGEST_INTERVAL)
    if epoch > 1.5 * interval:
        return {UPDATES_BETWEEN_SAVES: interval}
    epochs = math.ceil(updates / epoch / MOST_VALIDATIONS)
    return dict.fromkeys(EPOCHS_BETWEEN_SAVES, epochs) if epochs > 1 else {}


@lru_cache(maxsize=64)  # no finished file of a step ever changes
def _updates_in_epoch(text: TrainingText, sentences: int, tokens: int) -> int:
    """Batch the text as fairseq will, since the padding counts. A limit of 0 is none."""
    source, target = map(_lengths, text) if text else [np.full(ASSUMED_PAIRS, ASSUMED_TOKENS)] * 2
    if not tokens:
        return max(math.ceil(len(source) / max(sentences, 1)), 1)
    order = np.lexsort((target, source))
    sizes = np.maximum(source, target)[order].clip(max=tokens)
    return max(len(batch_by_size(order, None, sizes, tokens, sentences or None)), 1)


def _lengths(path: Path) -> np.ndarray:
    """The tokens of each line, with its EOS."""
    with path.open("rb") as lines:
        return np.fromiter((line.count(b" ") + 2 for line in lines), np.int64)
