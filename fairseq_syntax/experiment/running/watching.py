"""What the user sees of a training: whole lines, which suit a terminal, a log file and several jobs alike."""

import math
import re
import time
from collections.abc import Callable

from fairseq_syntax.common.progress import LOG_INTERVAL, format_duration
from fairseq_syntax.experiment.running.training_log import Record, read_record

LIMITS = re.compile(r"'max_epoch': (?P<epochs>[0-9]+), 'max_update': (?P<updates>[0-9]+)")
EPOCH_SIZE = re.compile(r"epoch [0-9]+: +[0-9]+ / ([0-9]+)")
RESUMED = re.compile(r"Loaded checkpoint .* @ ([1-9][0-9]*) updates\)")


class TrainingProgress:
    """Follows one attempt at a training, line by line. Its end is taken from the settings that fairseq prints."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self.max_epoch = self.max_update = self.epoch_size = 0  # 0 is no limit, or not known yet
        self.first: tuple[int, float] | None = None  # the first update that was logged, and when
        self.last_shown = -math.inf

    def digest(self, line: str) -> str | None:
        """The line to show for this one of fairseq's, if any."""
        if limits := LIMITS.search(line):
            self.max_epoch, self.max_update = int(limits["epochs"]), int(limits["updates"])
        if size := EPOCH_SIZE.search(line):
            self.epoch_size = int(size[1])
        if resumed := RESUMED.search(line):
            return f"{self._position(int(resumed[1]))}, resumed from its checkpoint"
        if not (record := read_record(line)):
            return None
        now = self.clock()
        self.first = self.first or (record.update, now)
        if not record.is_dev:
            if now - self.last_shown < LOG_INTERVAL:
                return None
            self.last_shown = now
        left = self._seconds_left(record, self.first, now)
        parts = [self._position(record.update), *_scores(record)]
        return ", ".join([*parts, f"about {format_duration(left)} left"] if left else parts)

    @property
    def _total(self) -> int:
        return min(filter(None, (self.max_update, self.max_epoch * self.epoch_size)), default=0)

    def _position(self, update: int) -> str:
        return f"update {update:,}" + f" of {self._total:,}" * bool(self._total)

    def _seconds_left(self, record: Record, first: tuple[int, float], now: float) -> float:
        """The pace includes scoring the dev set and saving, but neither the start-up nor earlier attempts."""
        updates, seconds = record.update - first[0], now - first[1]
        per_second = updates / seconds if updates and seconds else record.fields.get("ups")
        return max(self._total - record.update, 0) / per_second if per_second else 0


def _scores(record: Record) -> list[str]:
    """The translation's loss, and any accuracy of a method's own or BLEU that fairseq has logged."""
    whose = "dev" if record.is_dev else "training"
    others = {name: value for name, value in record.fields.items() if name == "bleu" or name.endswith("_accuracy")}
    return [f"{whose} loss {record.loss:.3f}", *(f"{name.replace('_', ' ')} {x:.1f}" for name, x in others.items())]
