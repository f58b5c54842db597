"""Repeats on the login node what the jobs on a cluster say of their progress."""

import logging
import re
from pathlib import Path

logger = logging.getLogger(__name__)

PROGRESS = re.compile(r"^[-0-9:, ]+ \| (\[[0-9]+/[0-9]+\] .*: (?:running|update [0-9].*))\n", re.MULTILINE)
MOST_LINES = 3  # of one job at a time, since one that is taken over may have run for hours


class JobLogs:
    def __init__(self) -> None:
        self._read: dict[Path, int] = {}  # how many bytes of each log

    def show_news(self, log: Path) -> None:
        try:
            start = self._read.get(log, 0)
            with log.open("rb") as file:
                file.seek(start if start <= log.stat().st_size else 0)  # a job that is queued again may start anew
                start, news = file.tell(), file.read()
        except OSError:  # the job has not started, or a shared file system does not show it yet
            return
        whole_lines = news[: news.rfind(b"\n") + 1]
        self._read[log] = start + len(whole_lines)
        for line in PROGRESS.findall(whole_lines.decode(errors="replace"))[-MOST_LINES:]:
            logger.info("%s", line)
