"""The Penn treebanks of English and Chinese. Traces and function tags stay, since Stanford's converter reads them."""

import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import read_rows
from fairseq_syntax.corpus.layout import require
from fairseq_syntax.syntax.treebanks.treebank import Treebank

PTB, CTB = "Treebank-3 (LDC99T42), which the LDC licenses", "Chinese Treebank 7.0 (LDC2010T07), which the LDC licenses"
SECTIONS = {"train": range(2, 22), "dev": [22], "test": [23]}
CTB_TRAINING_TREES = 50_000  # chosen at random, as Zhang et al. did
MARKUP = re.compile(r"</?[A-Za-z][^<>]*>")


def read_english(folder: Path) -> dict[str, Iterable[str]]:
    paths = require(folder, PTB, "wsj_[0-9][0-9][0-9][0-9].mrg")
    splits: dict[str, Iterable[str]] = {}
    for split, sections in SECTIONS.items():
        for section in set(sections) - {int(path.name[4:6]) for path in paths}:
            raise InputError(f"{folder} lacks section {section:02} of the Wall Street Journal. Copy all of {PTB}.")
        splits[f"{split}.ptb"] = [tree for path in paths if int(path.name[4:6]) in sections for tree in _trees(path)]
    return splits


def read_chinese(folder: Path) -> dict[str, Iterable[str]]:
    """Dev and test are halves of what is left over. A part of the treebank keeps a fifth for them."""
    trees = [tree for path in require(folder, CTB, "utf-8/bracketed/chtb_*") for tree in _trees(path)]
    random.Random(1).shuffle(trees)
    training = CTB_TRAINING_TREES if len(trees) > CTB_TRAINING_TREES + 1 else len(trees) * 4 // 5
    return {"train.ptb": trees[:training], "dev.ptb": trees[training::2], "test.ptb": trees[training + 1 :: 2]}


def _trees(path: Path) -> Iterator[str]:
    """Yield each tree as one line. Between its trees the Chinese Treebank has SGML, and dates and ids as text."""
    lines: list[str] = []
    depth = start = 0
    for number, line in read_rows(path):
        if not depth and not (line := MARKUP.sub("", line).strip()).startswith("("):
            continue
        start = start if depth else number
        lines.append(line.strip())
        depth += line.count("(") - line.count(")")
        if depth < 0:
            break
        if not depth:
            yield re.sub(r"\)\s*(?:</\w+>\s*)+$", ")", " ".join(lines))
            lines = []
    if depth:
        raise InputError(f"{path}:{start}: this tree has unbalanced brackets.")


ENGLISH, CHINESE = Treebank(PTB, read_english), Treebank(CTB, read_chinese)
