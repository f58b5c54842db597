"""Learning one side's subword model from its training text, and cutting that side's files into subwords."""

import base64
import logging
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from fairseq_syntax.common.files import read_lines
from fairseq_syntax.common.progress import progress
from fairseq_syntax.corpus.layout import write_lines
from fairseq_syntax.corpus.text.pieces import learn_model
from fairseq_syntax.corpus.text.pipeline import Pipeline
from fairseq_syntax.corpus.text.subwords import learn_codes

logger = logging.getLogger(__name__)

# SentencePiece holds the text that it learns from in memory, many times over. The size is in bytes, since it takes
# longer over scripts without spaces, whose characters have three.
SAMPLE_BYTES = 12_000_000
BATCH_LINES = 2000


def with_learned_model(side: Pipeline, subwords: str, size: int, train: Path) -> Pipeline:
    """Return the pipeline with `size` merges of BPE, or with a SentencePiece model of `size` pieces."""
    if subwords == "bpe":
        words = (word for line in _untagged_lines(side, train) for word in line.split())
        return replace(side, bpe_codes=learn_codes(Counter(words), size))
    lines, other_characters = _sample(side, train)
    logger.info("learning up to %d pieces from %d lines of %s", size, len(lines), train.name)
    return replace(side, sentencepiece_model=learn_model(lines + other_characters, size, train.name))


def segment(side: Pipeline, folder: Path, splits: list[str]) -> None:
    """Cut this side of each split into subwords, in place, and write the model beside it for other tools."""
    if side.sentencepiece_model:
        (folder / f"sentencepiece.{side.language}").write_bytes(base64.b64decode(side.sentencepiece_model))
    elif side.bpe_codes:
        write_lines(folder / f"bpe.{side.language}", [side.bpe_codes.rstrip("\n")])
    for split in splits:
        path, segmented = folder / f"{split}.{side.language}", folder / "segmented"
        lines = progress(read_lines(path), f"cutting {path.name} into subwords")
        write_lines(segmented, _in_subwords(side, (line for _, line in lines)))
        segmented.replace(path)


def _in_subwords(side: Pipeline, lines: Iterator[str]) -> Iterator[str]:
    while batch := [line.split() for line in islice(lines, BATCH_LINES)]:
        yield from map(" ".join, side.tokens_of_all(batch))


def _untagged_lines(side: Pipeline, path: Path) -> Iterator[str]:
    for _, line in progress(read_lines(path), f"reading {path.name} for its subwords"):
        has_tags = side.split_tags(line.split(maxsplit=1)[:1])[0]  # quicker than splitting every line
        yield " ".join(side.split_tags(line.split())[1]) if has_tags else line


def _sample(side: Pipeline, path: Path) -> tuple[list[str], list[str]]:
    """Return the lines, of a large file a random share that is alike in every run, and the characters they lack."""
    share, chance = SAMPLE_BYTES / path.stat().st_size, random.Random(1).random
    lines, characters = [], set[str]()
    for line in _untagged_lines(side, path):
        characters.update(line)
        if chance() < share:
            lines.append(line)
    return lines, sorted(characters.difference(*lines))
