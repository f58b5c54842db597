"""The whole Tanaka Corpus as delph-in/jacy keeps it: raw English, and Japanese that is cut into words."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.corpus.corpus import Corpus, Row, Splits
from fairseq_syntax.corpus.layout import require_one
from fairseq_syntax.corpus.text.pipeline import Pipeline

ABOUT = "the 150,000 English-Japanese pairs of the Tanaka Corpus, from data/tanaka of delph-in/jacy"
LISTED = Path(__file__).with_suffix(".sha256").read_text(encoding="utf-8").splitlines()
CHECKSUMS = {name: checksum for checksum, name in map(str.split, LISTED)}
VALID_FILES, TEST_FILES, TRAIN_FILES = slice(0, 3), slice(3, 6), slice(6, None)
JAPANESE_LINE = re.compile(r"\[\d+\] (.*);;TID=.*")


def read(folder: Path) -> Splits:
    """A valid or test pair is left out if one of its sides is in training, or in an earlier valid or test pair."""
    first = require_one(folder, ABOUT, next(iter(CHECKSUMS)))
    files = [first.with_name(name) for name in CHECKSUMS]
    train = list(_pairs(files[TRAIN_FILES]))
    seen = {side for pair in train for side in _bare_sides(pair)}
    splits = {"train": train}
    for split, of_split in (("valid", files[VALID_FILES]), ("test", files[TEST_FILES])):
        splits[split] = []
        for pair in _pairs(of_split):
            if seen.isdisjoint(sides := _bare_sides(pair)):
                splits[split].append(pair)
                seen.update(sides)
    return {split: iter(pairs) for split, pairs in splits.items()}


def _pairs(paths: Iterable[Path]) -> Iterator[Row]:
    """A pair is a numbered line of Japanese and a line of English. Empty lines stand between the pairs."""
    for path in paths:
        if not (with_text := [(number, line) for number, line in read_rows(path) if line.strip()]):
            raise InputError(f"{path}: it has no pair. Copy it again.")
        lines = iter(with_text)
        for number, line in lines:
            if not (japanese := JAPANESE_LINE.fullmatch(line.strip())):
                raise InputError(f'{path}:{number}: a pair must begin with a line like "[10] JAPANESE;;TID=1".')
            _, english = next(lines, (0, ""))
            if not english or JAPANESE_LINE.fullmatch(english.strip()):
                raise InputError(f"{path}:{number}: this Japanese has no line of English after it.")
            yield {"en": [english], "ja": [japanese[1]]}


def _bare_sides(pair: Row) -> tuple[str, str]:
    """The two sentences, without the case, spaces and English punctuation in which copies of them differ."""
    return re.sub("[^a-z0-9]", "", pair["en"][0].lower()), "".join(pair["ja"][0].split())


CORPUS = Corpus(
    ABOUT,
    [Pipeline("en", "moses", lowercase=True), Pipeline("ja", "fugashi")],
    read,
    url="https://raw.githubusercontent.com/delph-in/jacy/107cc4d43e4961327feafda0226d36ea50d32092/data/tanaka",
    checksums=CHECKSUMS,
    tokenized_languages=("ja",),
)
