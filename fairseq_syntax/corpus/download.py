"""Fetching public files from their owner or from a mirror. pooch keeps and checks them."""

import logging
import sys
import tarfile
import tempfile
import urllib.request
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import pooch

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.layout import unpack

logger = logging.getLogger(__name__)

CHUNK, TIMEOUT = 1 << 20, 60  # bytes, seconds
# For a file's name, the other addresses that have it. One that ends in .tgz is an archive that holds the file.
Mirrors = Mapping[str, Sequence[str]]


def fetch(base_url: str, checksums: dict[str, str], folder: Path, mirrors: Mirrors | None = None) -> Path:
    """Bring the files into `folder`, unless it has them. Each appears whole and checked, so runs can share a folder."""
    pooch.get_logger().setLevel(logging.WARNING)  # its advice is for programmers
    folder.mkdir(parents=True, exist_ok=True)
    for name in checksums:
        _fetch_from_any([f"{base_url}/{name}", *(mirrors or {}).get(name, ())], folder / name, checksums)
    return folder


def _fetch_from_any(urls: list[str], path: Path, checksums: dict[str, str]) -> None:
    failures = []
    for url in urls:
        try:
            if url.endswith(".tgz") and path.suffix != ".tgz":  # the wanted file may itself be an archive
                return _take_from_archive(url, path, checksums)
            pooch.retrieve(url, checksums[path.name], path.name, path.parent, downloader=_download)
            return
        # The errors of requests are OSErrors. One with a file name is the disk's, and no mirror would help.
        except (OSError, ValueError, EOFError, tarfile.TarError, zlib.error) as error:
            if getattr(error, "filename", None):
                raise
            cause = str(error).partition("\n")[0].rstrip(":")
            failures.append(f"{url} could not be fetched ({cause}).")
    raise InputError(f"{' '.join(failures)} Save a good copy as {path}, or name the folder of a local copy.")


def _take_from_archive(url: str, path: Path, checksums: dict[str, str]) -> None:
    """Take every wanted file that the archive holds. Each is checked, so the archive needs no checksum."""
    with tempfile.TemporaryDirectory(suffix=".partial", dir=path.parent.absolute()) as scratch:
        unpack(pooch.retrieve(url, None, path=scratch, downloader=_download), checksums, Path(scratch))
        files = {file.name: file for file in Path(scratch).iterdir() if file.name in checksums}
        if path.name not in files:
            raise ValueError(f"it does not hold {path.name}")
        for name, file in files.items():
            pooch.retrieve(file.as_uri(), checksums[name], name, path.parent, downloader=_download)


def _download(url: str, path: str, _: object) -> None:
    Path(path).unlink()  # pooch's empty file is private, while a new one follows the umask and so can be shared
    if url.startswith("file:"):  # pooch has no downloader for these
        urllib.request.urlretrieve(url, path)
    else:
        logger.info("fetching %s", url)
        pooch.HTTPDownloader(sys.stderr.isatty(), CHUNK, timeout=TIMEOUT)(url, path, None)
