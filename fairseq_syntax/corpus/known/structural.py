"""The generated pairs of Kumon and Yanaka (2025). Only the sets named new have prepositional phrases on subjects."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from fairseq_syntax.corpus.corpus import Corpus, Row, Splits, read_parallel
from fairseq_syntax.corpus.layout import require_one
from fairseq_syntax.corpus.text.pipeline import Pipeline

ABOUT = "the generated English-Japanese pairs of ynklab/CG_interp, from data/base/objpp2subjpp"
REPOSITORY = "https://raw.githubusercontent.com/ynklab/CG_interp"
TASK_TAG = "<en2jp>"  # ends each English line


def read(folder: Path) -> Splits:
    """The authors' dev and test sets are large, and alike. Together they give our train, valid and test."""
    is_clone = any(folder.rglob("objpp2subjpp"))  # which has the same names for another structure too
    folder = require_one(folder, ABOUT, "objpp2subjpp/gen_en.txt" if is_clone else "gen_en.txt").parent
    return {
        "train": chain(_rows(folder, "dev"), islice(_rows(folder, "test"), 8000)),
        "valid": islice(_rows(folder, "test"), 8000, 9000),
        "test": islice(_rows(folder, "test"), 9000, None),
        "test-new": islice(_rows(folder, "gen"), 5, None, 10),
        "test-newdev": islice(_rows(folder, "gen"), 0, None, 30),
    }


def _rows(folder: Path, name: str) -> Iterator[Row]:
    for row in read_parallel({language: [folder / f"{name}_{language}.txt"] for language in ("en", "ja")}):
        yield row | {"en": [row["en"][0].strip().removesuffix(TASK_TAG)]}


CORPUS = Corpus(
    ABOUT,
    [Pipeline("en", "moses"), Pipeline("ja", "none")],
    read,
    tokenized=True,
    url=f"{REPOSITORY}/f41e09c82152c82a19d29a6fa3c8152a3324dc7d/data/base/objpp2subjpp",
    checksums={
        "dev_en.txt": "1bf84272370ef7651eac1e28f4c40ee17a95e3670e22a4b87ef6fddbaca81437",
        "dev_ja.txt": "7fde28a802621b14a18d63d2b1366d841dacbd7ca7d289cc211c115ac83df546",
        "test_en.txt": "ce09dbc579dadced0d4eeb8070616f518516fdb7b58938b5a4d996b2d6a8360e",
        "test_ja.txt": "a095a1adecb16e03ba87e3dd51e5213f4dce01fe9b56df5fc70d6cc5ee896705",
        "gen_en.txt": "b301b92d256b3bedd9e891c9c7a0da405abb4be446b8211b3f142b58abf18312",
        "gen_ja.txt": "534f44e12f882f0bc6042e1825c8a509a68e2b5452cc31371a0ab0047788d0ff",
    },
)
