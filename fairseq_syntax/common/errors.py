"""The error for bad input, and how commands show it."""

import errno
import re
import sys
from types import TracebackType

# These are fairseq's messages for diverged training: on one device, with --fp16, and on several devices.
DIVERGED = re.compile(r"FloatingPointError: (gradients are Nan/Inf|Minimum loss scale|Fatal error.*= (nan|inf))", re.S)
DIVERGED_MESSAGE = "the gradients are not finite, so training has diverged. Lower --lr, or warm up for longer."
DIVERGED_STATUS = 3  # the exit status of such a training, by which a sweep tells it from one that failed


class InputError(Exception):
    """Something the user can fix. The message names the file, the cause and the fix."""


def message_for(error: BaseException) -> str | None:
    """Return one line for an error that the user can fix, or None for a bug, which deserves its traceback."""
    cause: BaseException | None = error
    while cause is not None:  # fairseq's trainer raises its own exception over ours
        if isinstance(cause, InputError):
            return f"error: {cause}"
        cause = cause.__context__
    if spawned := re.search(rf"^{__name__}\.InputError: (.*)", str(error), re.MULTILINE):  # torch quotes its workers
        return f"error: {spawned[1]}"
    if _is_divergence(error):
        return f"error: {DIVERGED_MESSAGE}"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"error: the disk is full ({error.strerror}). Free some space, and repeat the command to go on."
    if isinstance(error, OSError) and error.filename:
        return f"error: {error.filename}: {error.strerror}. Check the path."
    if isinstance(error, OSError):
        return f"error: {error}"
    return None


def exit_status_for(error: BaseException) -> int:
    return DIVERGED_STATUS if _is_divergence(error) else 1


def _is_divergence(error: BaseException) -> bool:
    return bool(DIVERGED.search(f"{type(error).__name__}: {error}"))


def shorten_errors_of_fairseq_commands() -> None:
    """Print the user's errors as one line from `sys.excepthook`, since a plugin has no `main` to catch them in."""
    previous = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if "fairseq_cli" in sys.modules and (message := message_for(error)):
            print(message, file=sys.stderr)
            sys.exit(exit_status_for(error))
        previous(kind, error, traceback)

    sys.excepthook = excepthook
