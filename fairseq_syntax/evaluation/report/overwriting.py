"""The check that a report replaces none of its inputs, and none of the other reports."""

from collections.abc import Iterable
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import STDIN


def check_destinations(destinations: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse a destination that is an input or another destination, under whatever name or link."""
    read = {_identity(Path("/dev/stdin") if path == STDIN else path) for path in inputs}
    written = set()
    for path in filter(None, destinations):
        if path.is_char_device() or path.is_fifo():  # writing to /dev/null or to a pipe destroys nothing
            continue
        if (identity := _identity(path)) in read:
            raise InputError(f"{path} is one of the inputs. Write the report to another file.")
        if identity in written:
            raise InputError(f"{path} is named for two outputs. Give each format a file of its own.")
        written.add(identity)


def _identity(path: Path) -> tuple[int, int] | Path:
    """Return something that is equal for all names of one file, even if that file does not exist yet."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return path.resolve()
    return status.st_dev, status.st_ino
