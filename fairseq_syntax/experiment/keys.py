"""Keys name a step's folder after all that goes into it, so no change of options destroys finished work.

Users' work folders hold these keys. Whatever changes one makes them repeat their work, so the bytes that are
hashed here stay as they are: those of `sha256sum`, and of its listing of a folder.
"""

import hashlib
import os
from functools import cache
from pathlib import Path

from fairseq_syntax.storage import sha256_of_files

DIGITS = 12


def key(*values: object) -> str:
    """A short name for these values."""
    return _digest(b"".join(os.fsencode(f"{value}\0") for value in values))


def fingerprint(*places: Path) -> str:
    """A short name for the content of these files and folders, wherever they lie."""
    return _digest(os.fsencode("".join(_listing(p) if p.is_dir() else f"{_sha256(p)}  -\n" for p in places)))


def versioned(link: Path, folder_key: str) -> Path:
    """The folder with this key. `link`, beside it, leads users to the one that was last asked for."""
    return link.with_name(f"{link.name}@{folder_key}")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGITS]


def _listing(folder: Path) -> str:
    """The hash and the name of every file under the folder that is not hidden."""
    paths = []
    for top, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [Path(top, name) for name in names if not name.startswith(".") and Path(top, name).is_file()]
    return "".join(f"{_sha256(path)}  ./{path.relative_to(folder)}\n" for path in sorted(paths, key=os.fsencode))


def _sha256(path: Path) -> str:
    status = path.stat()
    return _sha256_of_version(path, status.st_size, status.st_ctime_ns)


@cache
def _sha256_of_version(path: Path, size: int, changed: int) -> str:
    """Many steps ask for the corpus and the parsers, which are read only once unless they change."""
    return sha256_of_files(path)
