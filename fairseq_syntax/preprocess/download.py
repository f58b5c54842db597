"""Fetching public files from their owner or from a mirror, and checking that they are the expected ones."""

import logging
import shutil
import sys
import tarfile
import tempfile
import urllib.request
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import pooch

from fairseq_syntax.errors import InputError

logger = logging.getLogger(__name__)

CHUNK, TIMEOUT = 1 << 20, 60  # bytes, seconds
# For a file's name, the other addresses that have it. One that ends in .tgz is an archive that holds the file.
Mirrors = Mapping[str, Sequence[str]]


def fetch(base_url: str, checksums: dict[str, str], folder: Path, mirrors: Mirrors | None = None) -> Path:
    """Bring the files into `folder`, unless it has them. Each appears whole and checked, so runs can share a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, checksum in checksums.items():
        path = folder / name
        if not (path.exists() and pooch.file_hash(str(path)) == checksum):
            _fetch_from_any([f"{base_url}/{name}", *(mirrors or {}).get(name, ())], path, checksums)
    return folder


def _fetch_from_any(urls: list[str], path: Path, checksums: dict[str, str]) -> None:
    failures = []
    for url in urls:
        logger.info("fetching %s", url)
        try:
            with tempfile.TemporaryDirectory(suffix=".partial", dir=path.parent) as scratch:
                return _fetch_checked(url, path, checksums, Path(scratch))
        # The errors of requests are OSErrors. One with a file name is the disk's, and no mirror would help.
        except (OSError, ValueError, EOFError, tarfile.TarError, zlib.error) as error:
            if getattr(error, "filename", None):
                raise
            cause = str(error).partition("\n")[0].rstrip(":")
            failures.append(f"{url} could not be fetched ({cause}).")
    raise InputError(f"{' '.join(failures)} Save a good copy as {path}, or name the folder of a local copy.")


def _fetch_checked(url: str, path: Path, checksums: dict[str, str], scratch: Path) -> None:
    """An archive needs no checksum of its own, since each file that is taken from it is checked."""
    is_archive = url.endswith(".tgz") and path.suffix != ".tgz"  # the wanted file may itself be one
    _download(url, scratch / ("archive" if is_archive else path.name))
    if is_archive:
        _unpack(scratch / "archive", list(checksums), scratch)
    if not (scratch / path.name).exists():
        raise ValueError(f"it does not hold {path.name}")
    for name, expected in checksums.items():
        if not (scratch / name).exists():
            continue
        if (found := pooch.file_hash(str(scratch / name))) != expected:
            raise ValueError(f"{name} has the SHA-256 {found}, not {expected}")
        (scratch / name).replace(path.with_name(name))


def _download(url: str, path: Path) -> None:
    if url.startswith("file:"):  # pooch has no downloader for these
        urllib.request.urlretrieve(url, path)
    else:
        pooch.HTTPDownloader(sys.stderr.isatty(), CHUNK, timeout=TIMEOUT)(url, str(path), None)


def _unpack(archive: Path, names: list[str], folder: Path) -> None:
    """Copy the files of these names out of the archive, from whichever of its folders they are in."""
    with tarfile.open(archive) as members:
        for member in members:
            name = PurePosixPath(member.name).name
            if name in names and member.isfile() and (content := members.extractfile(member)):
                with (folder / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
