"""Shows the progress of long work on stderr."""

import sys
from collections.abc import Iterable

from tqdm import tqdm

LOG_INTERVAL = 30  # seconds


def progress(items: Iterable, description: str, total: int | None = None) -> tqdm:
    """Show a live bar on a terminal. A log file gets an update now and then, and none for short work."""
    pace = (
        {} if sys.stderr.isatty() else {"mininterval": LOG_INTERVAL, "maxinterval": LOG_INTERVAL, "delay": LOG_INTERVAL}
    )
    return tqdm(items, description, total, leave=False, **pace)


def format_duration(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 120
        else f"{seconds / 60:.1f} min"
        if seconds < 7200
        else f"{seconds / 3600:.1f} h"
    )
