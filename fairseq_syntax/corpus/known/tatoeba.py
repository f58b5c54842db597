"""English-Chinese pairs of tatoeba.org. Its exports change every week, so there is no checksum and no download."""

import zlib
from collections.abc import Iterator
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.corpus.corpus import Corpus, Row, Splits
from fairseq_syntax.corpus.layout import require_one
from fairseq_syntax.corpus.text.pipeline import Pipeline

ABOUT = "cmn.txt, Tatoeba's English-Chinese pairs from manythings.org/anki"
ONE_IN = 30  # Of this many groups of pairs, one goes to valid and one to test.


def read(folder: Path) -> Splits:
    pairs = list(_pairs(require_one(folder, ABOUT, "cmn.txt")))
    rows: dict[str, list[Row]] = {"train": [], "valid": [], "test": []}
    for (english, chinese), group in zip(pairs, _groups(pairs), strict=True):
        split = {0: "valid", 1: "test"}.get(zlib.crc32(group.encode()) % ONE_IN, "train")
        rows[split].append({"en": [english], "zh": [chinese]})
    return {split: iter(of_split) for split, of_split in rows.items()}


def _pairs(path: Path) -> Iterator[list[str]]:
    for number, line in read_rows(path):
        if "\t" in line.strip():
            yield [text.strip() for text in line.split("\t")[:2]]
        elif line.strip():
            raise InputError(f"{path}:{number}: this line has no tab between its English and its Chinese.")


def _groups(pairs: list[list[str]]) -> list[str]:
    """Name each pair's group. Pairs are in one group if a sentence on either side links them."""
    links: dict[str, str] = {}

    def first(sentence: str) -> str:
        while sentence in links:
            sentence = links[sentence]
        return sentence

    for pair in pairs:
        earlier, *later = sorted({first(sentence) for sentence in pair})
        links.update(dict.fromkeys(later, earlier))
    return [first(english) for english, _ in pairs]


# Contributors write in both scripts.
CORPUS = Corpus(ABOUT, [Pipeline("en", "moses"), Pipeline("zh", "jieba", simplify=True)], read)
