"""Writing files so that no interruption leaves one half written, and knowing them again."""

import errno
import hashlib
import itertools
import json
import logging
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fairseq_syntax.common.errors import InputError

logger = logging.getLogger(__name__)

FINGERPRINT_DIGITS = 16


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that readers see either the old one or the whole new one."""
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
    try:
        append(partial, content)
        with suppress(OSError):  # the file may be new, and some file systems have no permissions
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace_file(path: Path, text: str) -> None:
    """Write an output that the user named. A file is replaced whole or not at all, and a link to it stays a link."""
    content = text.encode()
    try:
        if not path.exists():
            write_atomically(Path(os.path.realpath(path)), content)
        elif (descriptor := _descriptor(path)) is not None:
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(content)
        elif not path.is_file():  # a pipe or a device, which has nothing to replace
            path.write_bytes(content)
        elif os.access(path, os.W_OK):
            write_atomically(path.resolve(), content)
        else:  # renaming would ignore that the user has protected it
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:  # it would name our unfinished file
        raise OSError(error.errno, error.strerror, str(path)) from None


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout stands for. Replacing it would lose what else is printed there."""
    if path.parent.resolve() == Path("/dev/fd").resolve() and path.name.isdigit():
        return int(path.name)
    return _descriptor(path.parent / path.readlink()) if path.is_symlink() else None


def append(path: Path, content: bytes) -> None:
    """Add to a file. The content is on the disk when this returns, so later writes may count on it."""
    with path.open("ab") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A folder to write in, whose files become those of `out` when all are whole."""
    _check_empty(out)
    # An `out` that exists may be a mount point. It cannot be replaced, and nothing can be renamed into it from outside.
    exists, name = out.exists(), f"{out.resolve().name}.{uuid.uuid4().hex}.partial"
    partial = (out.resolve() if exists else out.resolve().parent) / name
    partial.mkdir(parents=True)
    try:
        yield partial
        if not exists:
            partial.replace(out.resolve())
            return
        _check_empty(out)
        for path in list(partial.iterdir()):
            path.replace(out / path.name)
        for leftover in filter(_is_unfinished, list(out.iterdir())):
            shutil.rmtree(leftover, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _check_empty(out: Path) -> None:
    """A new volume has a lost+found, and a killed run leaves its unfinished folder."""
    if out.exists() and any(path.name != "lost+found" and not _is_unfinished(path) for path in out.iterdir()):
        raise InputError(f"{out} is not empty. Delete it, or give another --out.")


def _is_unfinished(path: Path) -> bool:
    return bool(re.fullmatch(r".*\.[0-9a-f]{32}\.partial", path.name))


@contextmanager
def locked(folder: Path, command: str) -> Iterator[None]:
    """Keep other runs of `command` out of a folder. The system releases the lock when its process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"another `{command}` is writing to {folder}. Wait for it to end.") from None
    with held:
        yield


@contextmanager
def locked_when_free(path: Path, waiting_message: str, check: Callable[[], None]) -> Iterator[None]:
    """Wait for the lock file `path`. `check` is called every second meanwhile, and can raise to give up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    for second in itertools.count():
        with suppress(Timeout):
            lock.acquire(timeout=1)
            break
        if second == 0:
            logger.info("%s", waiting_message)
        check()
    try:
        yield
    finally:
        lock.release()


def read_versioned_json(path: Path, newest_version: int) -> dict[str, Any]:
    """One of our own JSON files, unless it is damaged or from a later release."""
    try:
        content = json.loads(path.read_bytes())
        version = int(content["format_version"])
    except (ValueError, KeyError, TypeError):
        raise damaged(path) from None
    if version > newest_version:
        raise InputError(f"{path} has format version {version}, newer than {newest_version}. Upgrade fairseq-syntax.")
    return content


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged. Copy it again, or delete it and repeat the command that wrote it.")


def fingerprint_files(*paths: Path) -> str:
    """A short name for the contents of these files."""
    return sha256_of_files(*paths)[:FINGERPRINT_DIGITS]


def sha256_of_files(*paths: Path) -> str:
    """The hash of their contents, one after another."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def fingerprint_values(values: Iterable[Any]) -> str:
    """A short name for these values, which can be anything that JSON can hold."""
    digest = hashlib.sha256()
    for value in values:
        digest.update(json.dumps(value).encode() + b"\n")
    return digest.hexdigest()[:FINGERPRINT_DIGITS]
