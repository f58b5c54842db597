"""Tokenize, clean, and learn and apply BPE."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TextIO

from fairseq_syntax.errors import InputError
from fairseq_syntax.preprocess.annotation import AnnotationFilter, annotation_files
from fairseq_syntax.preprocess.cleaning import Cleaning
from fairseq_syntax.preprocess.corpus import Row, Splits
from fairseq_syntax.preprocess.layout import write_lines
from fairseq_syntax.progress import progress
from fairseq_syntax.syntax.files import read_lines
from fairseq_syntax.text.pipeline import TEXT_SETTINGS, Pipeline, save_pipelines
from fairseq_syntax.text.subwords import learn_codes


@dataclass
class Tally:
    """What became of a split's pairs."""

    split: str
    kept: int = 0
    also_in_train: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by cause

    def __str__(self) -> str:
        parts = [f"{self.split}: {self.kept} pairs", *(f"dropped {count} {why}" for why, count in self.dropped.items())]
        if self.also_in_train:
            parts.append(f"{self.also_in_train} with a source that is also in train")
        return ", ".join(parts)


@contextmanager
def _files_in(folder: Path) -> Iterator[Callable[[str], TextIO]]:
    """Opens each file when it is first asked for, and closes them all at the end."""
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context((folder / name).open("w", encoding="utf-8", newline="\n")))


@dataclass
class Builder:
    source: Pipeline
    target: Pipeline
    tokenized: bool
    cleaning: Cleaning
    merges: tuple[int, int]  # for the source and the target; 0 keeps whole words
    annotated: Path  # the folder in which the user's own annotation may lie
    out: Path
    _trained_on: set[int] = field(default_factory=set)  # hashes of the source sentences

    def build(self, splits: Splits) -> list[str]:
        """Returns a line of report for each split."""
        report = [self._write_words(name, rows) for name, rows in splits.items()]
        sides = zip((self.source, self.target), self.merges, strict=True)
        save_pipelines(self.out / TEXT_SETTINGS, *(self._add_bpe(side, merges, list(splits)) for side, merges in sides))
        return report

    def _write_words(self, split: str, rows: Iterator[Row]) -> str:
        source_name, target_name = (f"{split}.{side.language}" for side in (self.source, self.target))
        tally = Tally(split)
        with _files_in(self.out) as file:
            text = self.annotated / source_name
            filters = [
                AnnotationFilter(path, text, file(f"{source_name}.{kind}"))
                for kind, path in annotation_files(text).items()
            ]
            for row in progress(rows, f"tokenizing {split}"):
                source = self.source.words(row[self.source.language][0], self.tokenized)
                targets = [self.target.words(line, self.tokenized) for line in row[self.target.language]]
                fault = self.cleaning.fault(source, targets[0]) if split == "train" else None
                for annotation in filters:
                    annotation.take(source, None if fault else tally.kept + 1)
                if fault:
                    tally.dropped[fault] += 1
                    continue
                tally.kept += 1
                print(*source, file=file(source_name))
                print(*targets[0], file=file(target_name))
                if split == "train":
                    self._trained_on.add(hash(tuple(source)))
                else:
                    tally.also_in_train += hash(tuple(source)) in self._trained_on
                    for index, words in enumerate(targets):
                        print(*words, file=file(f"{split}.ref{index}"))
            for annotation in filters:
                annotation.records.finish()
        if not tally.kept:
            raise InputError(f"{tally}. Check the corpus{' and --max-length' * bool(tally.dropped)}.")
        return str(tally)

    def _add_bpe(self, side: Pipeline, merges: int, splits: list[str]) -> Pipeline:
        if not merges:
            return side
        words = (word for _, line in read_lines(self.out / f"train.{side.language}") for word in line.split())
        side = replace(side, bpe_codes=learn_codes(Counter(words), merges))
        if side.bpe_codes:
            write_lines(self.out / f"bpe.{side.language}", [side.bpe_codes.rstrip("\n")])
        for split in splits:
            path, segmented = self.out / f"{split}.{side.language}", self.out / "segmented"
            lines = progress(read_lines(path), f"BPE on {path.name}")
            write_lines(segmented, (" ".join(side.tokens(line.split())) for _, line in lines))
            segmented.replace(path)
        return side
