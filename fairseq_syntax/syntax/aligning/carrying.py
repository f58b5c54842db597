"""Carrying the user's own trees and forests through the cleaning of a corpus."""

from functools import partial
from pathlib import Path

from fairseq_syntax.corpus.annotation import Records, annotation_files
from fairseq_syntax.corpus.text.words import split_sentence
from fairseq_syntax.syntax.aligning.matching import AnnotationFile
from fairseq_syntax.syntax.tree_files.formats import WRITERS, Annotation


class CarriedAnnotations:
    """The annotation files beside one text. Every record is checked against its line."""

    def __init__(self, text: Path) -> None:
        self.files = {kind: AnnotationFile(path, str(text)) for kind, path in annotation_files(text).items()}

    def take(self, words: list[str]) -> Records:
        records = {kind: file.take(split_sentence(" ".join(words), "none"))[0] for kind, file in self.files.items()}
        return {kind: partial(_written, kind, record) for kind, record in records.items()}

    def finish(self) -> None:
        for file in self.files.values():
            file.finish()


def _written(kind: str, record: Annotation | None, line: int) -> str:
    return WRITERS[kind](record, line) if record else ""
