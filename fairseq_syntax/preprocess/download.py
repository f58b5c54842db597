"""Fetching public files, and checking that they are the expected ones."""

import hashlib
import http.client
import urllib.request
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.progress import progress

CHUNK, TIMEOUT = 1 << 20, 60  # bytes, seconds


def fetch(base_url: str, checksums: dict[str, str], folder: Path) -> Path:
    """Files that `folder` holds already are only checked."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, expected in checksums.items():
        path = folder / name
        if not (path.exists() and _sha256(path) == expected):
            _download(f"{base_url}/{name}", path, expected)
    return folder


def _download(url: str, path: Path, expected: str) -> None:
    partial = path.with_name(f"{path.name}.partial")
    fix = f"Save a good copy as {path}, or name the folder of a local copy."
    with partial.open("wb") as file:
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT) as response:
                for chunk in progress(iter(lambda: response.read(CHUNK), b""), f"{path.name}, in MB"):
                    file.write(chunk)
        except (OSError, http.client.HTTPException) as error:
            raise InputError(f"{url} could not be fetched ({error}). {fix}") from None
    if (found := _sha256(partial)) != expected:
        raise InputError(f"{url} has the SHA-256 {found}, not {expected}. It is kept as {partial}. {fix}")
    partial.replace(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
