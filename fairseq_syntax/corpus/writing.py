"""The files of one split, to which pairs are added one by one."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TextIO

from fairseq_syntax.corpus.annotation import Records
from fairseq_syntax.corpus.text.pipeline import RAW_FOLDER


class Line(NamedTuple):
    words: list[str]
    raw: str | None  # None if it came tokenized

    def after(self, tag: str | None) -> "Line":
        if not tag or self.words[0] == tag:
            return self
        return Line([tag, *self.words], self.raw and f"{tag} {self.raw}")


class Pair(NamedTuple):
    source: Line
    targets: list[Line]
    annotation: Records


def one_line(text: str) -> str:
    """Put a space for each line break, of any kind that some reader ends a line at."""
    return " ".join(filter(None, map(str.strip, text.splitlines())))


class SplitWriter:
    def __init__(self, out: Path, split: str, languages: tuple[str, str], stack: ExitStack) -> None:
        self.out, self.split, self.stack = out, split, stack
        self.source_name, self.target_name = (f"{split}.{language}" for language in languages)
        self.lines = 0
        self._files: dict[str, TextIO] = {}

    def write(self, pair: Pair) -> None:
        self.lines += 1
        self._write_line(self.source_name, pair.source)
        self._write_line(self.target_name, pair.targets[0])
        if self.split != "train":
            for index, reference in enumerate(pair.targets):
                self._write_line(f"{self.split}.ref{index}", reference)
        for kind, record in pair.annotation.items():
            self._file(f"{self.source_name}.{kind}").write(record(self.lines))

    def _write_line(self, name: str, line: Line) -> None:
        self._file(name).write(" ".join(line.words) + "\n")
        if line.raw is not None:
            self._file(f"{RAW_FOLDER}/{name}").write(line.raw + "\n")

    def _file(self, name: str) -> TextIO:
        if name not in self._files:
            (self.out / name).parent.mkdir(exist_ok=True)
            self._files[name] = self.stack.enter_context((self.out / name).open("w", encoding="utf-8", newline="\n"))
        return self._files[name]
