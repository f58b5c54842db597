"""Fingerprints of the files and folders that steps read. A large file is read only once, unless it changes."""

import os
import re
import time
from functools import cache
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.hugging_face.hub import from_anywhere, is_pretrained, model_files
from fairseq_syntax.common.storage import fingerprint_files, fingerprint_values, write_atomically

REMEMBERED = ".fingerprints"  # a folder in the work folder
SMALLEST_REMEMBERED = 1 << 16  # bytes
# A file's times have a coarse clock, so a file that is younger than this could change again and keep them.
SETTLED_NANOSECONDS = 2_000_000_000
KEY_DIGITS = 12
KEYED_FOLDER = re.compile(rf".+@[0-9a-f]{{{KEY_DIGITS}}}(-[0-9a-f]{{{KEY_DIGITS}}})?")


def real_place(path: Path) -> Path:
    """Follow links to folders now, since one such as `seed1` may lead elsewhere when a job starts."""
    if is_pretrained(path):
        return from_anywhere(path)
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()


def _exists(path: Path) -> bool:
    return is_pretrained(path) or path.exists()


class Contents:
    def __init__(self, work: Path, package: Path | None, may_write: bool) -> None:
        """`package` is that of --user-dir."""
        self.work, self.may_write = work, may_write
        # A package in which the user also works has logs and results among its files, so only its code counts.
        is_workplace = package and any(place.is_relative_to(package) for place in (work, Path.cwd()))
        self._only_code_of = package if is_workplace else None
        self._at_the_start: dict[Path, str] = {}

    def of(self, path: Path) -> str:
        """The user's files count as they were when first asked for, so that all jobs agree on their keys."""
        if self._is_file_of_a_step(path):
            # A file that is still to be made, as in a dry run, goes by its path, which holds its step's key.
            return self._read(path) if path.is_file() else fingerprint_values([str(path.relative_to(self.work))])
        if path not in self._at_the_start:
            if not _exists(path):
                raise InputError(f"{path}: no such file or folder. Check the path.")
            self._at_the_start[path] = self._read(path)
        return self._at_the_start[path]

    def check_unchanged(self, path: Path) -> None:
        """A job may start hours after the command, and must not put a new input's result under the old one's key."""
        if path in self._at_the_start and not (_exists(path) and self._read(path) == self._at_the_start[path]):
            raise InputError(f"{path} has changed since this experiment began. Repeat the command.")

    def _is_file_of_a_step(self, path: Path) -> bool:
        folders = path.relative_to(self.work).parent.parts if path.is_relative_to(self.work) else ()
        return any(map(KEYED_FOLDER.fullmatch, folders)) and not path.is_dir()

    def _read(self, path: Path) -> str:
        if is_pretrained(path):
            return fingerprint_values((file.name, self._read_file(file)) for file in model_files(path))
        if not path.is_dir():
            return self._read_file(path)
        return fingerprint_values((str(file.relative_to(path)), self._read_file(file)) for file in self._files(path))

    def _files(self, folder: Path) -> list[Path]:
        """All under the folder, but for hidden ones, Python's caches and the work folder."""
        found = []
        for top, folders, names in os.walk(folder, followlinks=True):
            folders[:] = [n for n in folders if n[0] != "." and n != "__pycache__" and Path(top, n) != self.work]
            found += [Path(top, name) for name in names if name[0] != "." and Path(top, name).is_file()]
        return sorted(file for file in found if folder != self._only_code_of or file.suffix == ".py")

    def _read_file(self, path: Path) -> str:
        status = path.stat()
        if time.time_ns() - status.st_ctime_ns < SETTLED_NANOSECONDS:
            return fingerprint_files(path)
        # Every write changes ctime, and no program can set it back.
        state = fingerprint_values([path.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns])
        is_worth_a_note = self.may_write and status.st_size >= SMALLEST_REMEMBERED
        return _remembered(path, self.work / REMEMBERED / state, is_worth_a_note)


@cache
def _remembered(path: Path, note: Path, writes_note: bool) -> str:
    """`note` is named after the file's size and times, and holds its fingerprint."""
    if note.is_file():
        return note.read_text(encoding="ascii")
    fingerprint = fingerprint_files(path)
    if writes_note:
        note.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(note, fingerprint.encode())
    return fingerprint
