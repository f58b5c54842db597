"""Writing a corpus tokenized, cleaned and cut into subwords."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TextIO

from fairseq_syntax.errors import InputError
from fairseq_syntax.preprocess.annotation import AnnotationFilter, annotation_files
from fairseq_syntax.preprocess.cleaning import Cleaning, estimated_words
from fairseq_syntax.preprocess.corpus import Row, Splits
from fairseq_syntax.preprocess.sampling import NOT_DRAWN, draw
from fairseq_syntax.preprocess.segmenting import segment, with_learned_model
from fairseq_syntax.progress import progress
from fairseq_syntax.text.pipeline import TEXT_SETTINGS, Pipeline, save_pipelines


@dataclass
class Tally:
    """Counts the pairs of a split that were kept and dropped."""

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
    """Open each file when it is first asked for, and close them all at the end."""
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context((folder / name).open("w", encoding="utf-8", newline="\n")))


@dataclass
class Builder:
    source: Pipeline
    target: Pipeline
    tokenized: bool
    cleaning: Cleaning
    merges: tuple[int, int]  # the sizes of the subword models to learn for the source and the target; 0 learns none
    annotated: Path  # the folder in which the user's own annotation may lie
    out: Path
    subwords: str = "bpe"  # or sentencepiece
    tokenized_languages: tuple[str, ...] = ()  # the sides that come tokenized, where not all do
    sample: int | None = None  # how many training pairs to draw; None takes all
    _trained_on: set[int] = field(default_factory=set)  # hashes of the source sentences

    def build(self, splits: Splits) -> list[str]:
        """Write all files, and return a line of report for each split."""
        report = [self._write_words(name, rows) for name, rows in splits.items()]
        sides = zip((self.source, self.target), self.merges, strict=True)
        save_pipelines(self.out / TEXT_SETTINGS, *(self._add_subwords(*side, list(splits)) for side in sides))
        return report

    def _write_words(self, split: str, rows: Iterator[Row]) -> str:
        source_name, target_name = (f"{split}.{side.language}" for side in (self.source, self.target))
        tally = Tally(split)
        drawn_rows = draw(rows, self.sample if split == "train" else None)
        with _files_in(self.out) as file:
            text = self.annotated / source_name
            filters = [
                AnnotationFilter(path, text, file(f"{source_name}.{kind}"))
                for kind, path in annotation_files(text).items()
            ]
            for row, is_drawn in progress(drawn_rows, f"tokenizing {split}"):
                if not (is_drawn or filters):  # annotation is checked against every line, so those are tokenized
                    tally.dropped[NOT_DRAWN] += 1
                    continue
                source = self._words(self.source, row[self.source.language][0])
                targets = [self._words(self.target, line) for line in row[self.target.language]]
                counted = self._counted(self.source, source), self._counted(self.target, targets[0])
                fault = self.cleaning.fault(*counted) if split == "train" else None
                if not is_drawn:
                    fault = NOT_DRAWN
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

    def _add_subwords(self, side: Pipeline, size: int, splits: list[str]) -> Pipeline:
        if size:
            side = with_learned_model(side, self.subwords, size, self.out / f"train.{side.language}")
        if size or side.bpe_codes or side.sentencepiece_model:
            segment(side, self.out, splits)
        return side

    def _words(self, side: Pipeline, line: str) -> list[str]:
        return side.words(line, self._comes_tokenized(side))

    def _comes_tokenized(self, side: Pipeline) -> bool:
        return self.tokenized or side.language in self.tokenized_languages

    def _counted(self, side: Pipeline, words: list[str]) -> list[str]:
        """Return the words that cleaning counts. Raw text for SentencePiece may have no spaces between them."""
        is_raw = self.subwords == "sentencepiece" and side.tokenizer == "none" and not self._comes_tokenized(side)
        return estimated_words(words) if is_raw else words
