"""The Kyoto Free Translation Task, in its own tokenization."""

import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.preprocess.corpus import Corpus, Row, Splits, read_parallel
from fairseq_syntax.preprocess.layout import require_one
from fairseq_syntax.text.pipeline import Pipeline

ARCHIVE, ABOUT, LANGUAGES = "kftt-data-1.0.tar.gz", "the Kyoto Free Translation Task", ("en", "ja")


def read(folder: Path) -> Splits:
    return {split: _rows(folder, name) for split, name in {"train": "train", "valid": "dev", "test": "test"}.items()}


def _rows(folder: Path, name: str) -> Iterator[Row]:
    """Read one split from the archive, or from its unpacked files."""
    files = {language: f"tok/kyoto-{name}.{language}" for language in LANGUAGES}
    with tempfile.TemporaryDirectory() as unpacked:
        if (folder / ARCHIVE).exists():
            try:
                with tarfile.open(folder / ARCHIVE) as archive:
                    wanted = (member for member in archive if member.name.endswith(tuple(files.values())))
                    archive.extractall(unpacked, wanted, filter="data")
            except (tarfile.TarError, EOFError) as error:
                raise InputError(f"{folder / ARCHIVE}: cannot be unpacked ({error}). Copy it again.") from None
            folder = Path(unpacked)
        yield from read_parallel({language: [require_one(folder, ABOUT, file)] for language, file in files.items()})


CORPUS = Corpus(
    ABOUT,
    [Pipeline("en", "moses"), Pipeline("ja", "fugashi")],
    read,
    tokenized=True,
    url="https://www.phontron.com/kftt/download",
    checksums={ARCHIVE: "fcfcaa670d6d59aa691b0e909c0d7c393852dd2fb1d6310fda9b3282dc6d1638"},
)
