"""The Kyoto Free Translation Task, in its own tokenization or as raw text."""

import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.corpus import Corpus, Row, Splits, read_parallel
from fairseq_syntax.corpus.layout import require_one, unpack
from fairseq_syntax.corpus.text.pipeline import Pipeline

ARCHIVE, ABOUT, LANGUAGES = "kftt-data-1.0.tar.gz", "the Kyoto Free Translation Task", ("en", "ja")
TRAINING_LENGTHS = range(5, 51)  # in English words; most shorter lines are headings


def read(folder: Path) -> Splits:
    names = {"train": "train", "valid": "dev", "test": "test"}
    return {split: _rows(folder, f"tok/kyoto-{name}") for split, name in names.items()}


def read_raw(folder: Path) -> Splits:
    """The tune set is for choosing, which leaves the dev set as a second test set."""
    names = {"train": "train", "valid": "tune", "test": "test", "test-dev": "dev"}
    splits = {split: _rows(folder, f"orig/kyoto-{name}") for split, name in names.items()}
    return splits | {"train": (row for row in splits["train"] if len(row["en"][0].split()) in TRAINING_LENGTHS)}


def _rows(folder: Path, stem: str) -> Iterator[Row]:
    """Read one split from the archive, or from its unpacked files."""
    files = {language: f"{stem}.{language}" for language in LANGUAGES}
    with tempfile.TemporaryDirectory() as unpacked:
        if (folder / ARCHIVE).exists():
            try:
                unpack(folder / ARCHIVE, files.values(), Path(unpacked))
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
RAW_CORPUS = replace(
    CORPUS,
    about=f"{ABOUT} as raw text, with training pairs of 5 to 50 English words",
    pipelines=[Pipeline("en", "moses", lowercase=True), Pipeline("ja", "fugashi")],
    read=read_raw,
    tokenized=False,
)
