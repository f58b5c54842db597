"""New files wait in a staging folder until all are whole. The manifest, written last, makes them count."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fairseq_syntax.data.manifest import FOLDER, Manifest
from fairseq_syntax.errors import InputError


@contextmanager
def staging_folder(destination: Path) -> Iterator[Path]:
    """An empty folder inside the locked data-bin. If the work fails, the data-bin is left as it was."""
    ours = destination / FOLDER
    created = next((folder for folder in (destination, ours) if not folder.exists()), None)
    ours.mkdir(parents=True, exist_ok=True)
    lock = FileLock(ours / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another `prepare` is writing to {destination}. Wait for it to end.") from None
    staging = ours / "staging"
    try:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        yield staging
    finally:
        shutil.rmtree(created if created and not Manifest.path(destination).exists() else staging, ignore_errors=True)
        lock.release()


def commit(staging: Path, destination: Path, stock_files: list[Path], manifest: Manifest) -> None:
    folders = {Manifest.parser_folder(fingerprint) for fingerprint in manifest.parsers_in_use()}
    folders |= {manifest.layer_folder(name, layer) for name, split in manifest.splits.items() for layer in split.layers}
    moves = [path.relative_to(staging) for folder in sorted(folders) for path in (staging / folder).glob("*")]
    for path in moves + [path.relative_to(staging) for path in stock_files]:
        (destination / path).parent.mkdir(parents=True, exist_ok=True)
        (staging / path).replace(destination / path)
    manifest.save(destination)
    for pattern in ("parsers/*", "splits/*/*"):
        for folder in (destination / FOLDER).glob(pattern):
            if folder.relative_to(destination) not in folders:
                shutil.rmtree(folder, ignore_errors=True)
