"""The Asian Scientific Paper Excerpt Corpus, Japanese-English."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.corpus.corpus import Corpus, Row, Splits
from fairseq_syntax.corpus.layout import require_one
from fairseq_syntax.corpus.text.pipeline import Pipeline

ABOUT = "ASPEC-JE, which JST and NICT license"
TRAINING_PAIRS = 100_000  # as many as Ma et al. took; the best-aligned ones come first


def read(folder: Path) -> Splits:
    folder = require_one(folder, ABOUT, "train/train-1.txt").parents[1]  # ASPEC-JC has a dev.txt too
    return {
        "train": islice(_rows(folder / "train" / "train-1.txt", 5), TRAINING_PAIRS),
        "valid": _rows(folder / "dev" / "dev.txt", 4),
        "test": _rows(folder / "test" / "test.txt", 4),
    }


def _rows(path: Path, columns: int) -> Iterator[Row]:
    """Read lines of the form [SIMILARITY |||] DOCUMENT ||| SENTENCE ||| JAPANESE ||| ENGLISH."""
    for number, line in read_rows(path):
        fields = line.split(" ||| ")
        if len(fields) == columns:
            yield {"ja": [fields[-2]], "en": [fields[-1]]}
        elif line.strip():
            raise InputError(f'{path}:{number}: this line has {len(fields)} fields between " ||| ", not {columns}.')


CORPUS = Corpus(ABOUT, [Pipeline("en", "moses"), Pipeline("ja", "fugashi")], read)
