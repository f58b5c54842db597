"""New files wait beside the data-bin until all are whole. The manifest, written last, makes them count."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fairseq_syntax.common.storage import locked
from fairseq_syntax.syntax.data_bin.manifest import FOLDER, Manifest
from fairseq_syntax.syntax.data_bin.prepare.drafts import Draft

logger = logging.getLogger(__name__)

STAGING = Path(FOLDER, "staging")  # what is quick to make again
UNFINISHED = Path(FOLDER, "unfinished")  # drafts and shards' chunks, which outlast a run


@contextmanager
def staging_folder(destination: Path) -> Iterator[Path]:
    """Lock the data-bin and give an empty folder inside it. If the work fails, the data-bin is left as it was."""
    ours, staging = destination / FOLDER, destination / STAGING
    created = [folder for folder in (ours, destination) if not folder.exists()]
    with locked(ours, "prepare"):
        try:
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            with suppress(OSError):  # only if it is empty
                (destination / UNFINISHED).rmdir()
            if created and {path.name for path in ours.iterdir()} <= {"lock"}:
                (ours / "lock").unlink(missing_ok=True)
                with suppress(OSError):
                    for folder in created:
                        folder.rmdir()


def commit(
    destination: Path, manifest: Manifest, stock_files: list[Path], drafts: dict[tuple[str, str], Draft]
) -> None:
    """Move the new files into place and write the manifest.

    `drafts` are keyed by split and layer, and the parsers wait in the staging folder.
    """
    staging = destination / STAGING
    staged = [*filter(Path.is_file, staging.glob(f"{FOLDER}/parsers/**/*")), *stock_files]
    moves = {path: manifest.layer_folder(*key) / path.name for key, draft in drafts.items() for path in draft.files}
    for path, place in (moves | {path: path.relative_to(staging) for path in staged}).items():
        (destination / place).parent.mkdir(parents=True, exist_ok=True)
        path.replace(destination / place)
    manifest.save(destination)
    for draft in drafts.values():
        draft.discard()
    _remove_unused(destination, manifest)


def _remove_unused(destination: Path, manifest: Manifest) -> None:
    folders = {Manifest.parser_folder(fingerprint) for fingerprint in manifest.parsers_in_use()}
    folders |= {manifest.layer_folder(name, layer) for name, split in manifest.splits.items() for layer in split.layers}
    for pattern in ("parsers/*", "splits/*/*"):
        for folder in (destination / FOLDER).glob(pattern):
            if folder.relative_to(destination) not in folders:
                shutil.rmtree(folder, ignore_errors=True)
    for partial in (destination / FOLDER).glob("**/*.partial"):  # killed runs leave these behind
        partial.unlink(missing_ok=True)
    if any((destination / UNFINISHED).glob("*")):
        logger.warning(
            "%s holds work on other text or options. Delete it if that is given up.", destination / UNFINISHED
        )
