"""What readers of owners' layouts share."""

import os
import shutil
import tarfile
from collections.abc import Collection, Iterable
from fnmatch import fnmatch
from pathlib import Path

from fairseq_syntax.common.errors import InputError


def find(folder: Path, *patterns: str) -> list[Path]:
    """Find the files at any depth whose paths end in one of the patterns. Links are followed, and case is ignored."""
    paths = (Path(top, name) for top, _, names in os.walk(folder, followlinks=True) for name in names)
    return sorted(
        path
        for path in paths
        if not path.name.startswith(".")
        and any(fnmatch(f"/{path.relative_to(folder.parent)}".lower(), f"*/{p}") for p in patterns)
    )


def require(folder: Path, what: str, *patterns: str) -> list[Path]:
    if not (found := find(folder, *patterns)):
        raise InputError(f"{folder} holds no {' or '.join(patterns)}. Name the folder with {what}.")
    return found


def require_one(folder: Path, what: str, *patterns: str) -> Path:
    first, *others = require(folder, what, *patterns)
    if others:
        raise InputError(f"{folder} holds both {first} and {others[0]}. Name a folder with only one of them.")
    return first


def unpack(archive: Path | str, endings: Collection[str], folder: Path) -> None:
    """Copy the files whose paths have these endings out of a tar archive. Each becomes `folder / ending`.

    The archive's own paths and links are never used, so it cannot write elsewhere. pooch's `Untar` does not ensure
    that on Python 3.11.
    """
    with tarfile.open(archive) as members:
        for member in members:
            ending = next((ending for ending in endings if f"/{member.name}".endswith(f"/{ending}")), None)
            if ending and member.isfile() and (content := members.extractfile(member)):
                (folder / ending).parent.mkdir(exist_ok=True)
                with (folder / ending).open("wb") as file:
                    shutil.copyfileobj(content, file)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(line + "\n" for line in lines)
