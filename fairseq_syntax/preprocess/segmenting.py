"""Learning one side's subword model from its training text, and cutting that side's files into subwords."""

import base64
import logging
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

from fairseq_syntax.preprocess.layout import write_lines
from fairseq_syntax.progress import progress
from fairseq_syntax.syntax.files import read_lines
from fairseq_syntax.text.pieces import learn_model
from fairseq_syntax.text.pipeline import Pipeline
from fairseq_syntax.text.subwords import learn_codes

logger = logging.getLogger(__name__)

MOST_LINES = 1_000_000  # SentencePiece holds all the text that it learns from in memory, many times over


def with_learned_model(side: Pipeline, subwords: str, size: int, train: Path) -> Pipeline:
    """Return the pipeline with `size` merges of BPE, or with a SentencePiece model of `size` pieces."""
    if subwords == "bpe":
        words = (word for _, line in read_lines(train) for word in line.split())
        return replace(side, bpe_codes=learn_codes(Counter(words), size))
    lines = _sample(train)
    logger.info("learning up to %d pieces from %d lines of %s", size, len(lines), train.name)
    return replace(side, sentencepiece_model=learn_model(lines, size, train.name))


def segment(side: Pipeline, folder: Path, splits: list[str]) -> None:
    """Cut this side of each split into subwords, in place, and write the model beside it for other tools."""
    if side.sentencepiece_model:
        (folder / f"sentencepiece.{side.language}").write_bytes(base64.b64decode(side.sentencepiece_model))
    elif side.bpe_codes:
        write_lines(folder / f"bpe.{side.language}", [side.bpe_codes.rstrip("\n")])
    for split in splits:
        path, segmented = folder / f"{split}.{side.language}", folder / "segmented"
        lines = progress(read_lines(path), f"cutting {path.name} into subwords")
        write_lines(segmented, (" ".join(side.tokens(line.split())) for _, line in lines))
        segmented.replace(path)


def _sample(path: Path) -> list[str]:
    """Return all lines, or of a large file a random choice that is the same in every run."""
    total = sum(1 for _ in read_lines(path))
    chosen = set(random.Random(1).sample(range(1, total + 1), min(total, MOST_LINES)))
    return [line for number, line in read_lines(path) if number in chosen]
