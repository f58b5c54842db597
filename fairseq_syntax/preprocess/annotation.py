"""Carrying the user's own trees and forests through cleaning."""

from pathlib import Path

from fairseq_syntax.syntax.files import find_file
from fairseq_syntax.syntax.formats import SUFFIXES, Annotation, format_of
from fairseq_syntax.syntax.matching import AnnotationFile
from fairseq_syntax.syntax.words import split_sentence


def annotation_files(text: Path) -> dict[str, Path]:
    """Return, for each format, the file that `fairseq-syntax prepare` would find beside this text."""
    found = (find_file(Path(f"{text}{suffix}")) for suffix in reversed(SUFFIXES))
    return {format_of(path): path for path in found if path}


class Annotations:
    """The annotation files beside one text. Every record is checked against its line."""

    def __init__(self, text: Path) -> None:
        self.files = {kind: AnnotationFile(path, str(text)) for kind, path in annotation_files(text).items()}

    def take(self, words: list[str]) -> dict[str, Annotation | None]:
        """Return the records of the next line, by their formats."""
        return {kind: file.take(split_sentence(" ".join(words), "none"))[0] for kind, file in self.files.items()}

    def finish(self) -> None:
        for file in self.files.values():
            file.finish()
