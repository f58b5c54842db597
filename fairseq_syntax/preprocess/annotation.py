"""Carrying the user's own trees and forests through cleaning."""

from pathlib import Path
from typing import TextIO

from fairseq_syntax.syntax.files import find_file
from fairseq_syntax.syntax.formats import SUFFIXES, WRITERS, format_of
from fairseq_syntax.syntax.matching import AnnotationFile
from fairseq_syntax.syntax.words import split_sentence


def annotation_files(text: Path) -> dict[str, Path]:
    """Return, for each format, the file that `fairseq-syntax prepare` would find beside this text."""
    found = (find_file(Path(f"{text}{suffix}")) for suffix in reversed(SUFFIXES))
    return {format_of(path): path for path in found if path}


class AnnotationFilter:
    """Checks every record against its line, and writes those of the lines that stay."""

    def __init__(self, path: Path, text: Path, out: TextIO) -> None:
        self.records, self.write, self.out = AnnotationFile(path, str(text)), WRITERS[format_of(path)], out

    def take(self, words: list[str], new_line_number: int | None) -> None:
        annotation, _ = self.records.take(split_sentence(" ".join(words), "none"))
        if annotation and new_line_number:
            self.out.write(self.write(annotation, new_line_number))
