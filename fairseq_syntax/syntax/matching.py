"""Pairing the lines of a text with the records of its annotation file."""

from collections import deque
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.syntax.alignment import Alignment, TextMismatchError, align, own_alignment
from fairseq_syntax.syntax.dependency import DependencyTree
from fairseq_syntax.syntax.files import Place
from fairseq_syntax.syntax.forest import Forest
from fairseq_syntax.syntax.formats import READERS, Annotation, format_of
from fairseq_syntax.syntax.words import Sentence


class AnnotationFile:
    """Hands out one record per line, after checking its characters against that line.

    An empty line needs no record. It may have a wordless one, which looks just like a failed parse.
    """

    def __init__(self, path: Path, text_name: str) -> None:
        self.path, self.text_name = path, text_name
        # A dependency parse cannot fail, so a wordless one says nothing.
        self._records = (r for r in READERS[format_of(path)](path) if r[1].words or isinstance(r[1], Forest))
        self._ahead: deque[tuple[Place, Annotation]] = deque()
        self._last = Place(path, 1, 0)
        self._line = 0
        self._empty_lines = 0  # since the last record with words
        self._mismatch: InputError | None = None  # of the next record, if a failed parse might explain it

    def take(self, sentence: Sentence) -> tuple[Annotation | None, Alignment]:
        """The next line's annotation, None if the line is empty. A failed parse is a forest without hyperedges."""
        self._line += 1
        if not sentence.words:
            self._empty_lines += 1
            return None, own_alignment(sentence)
        wordless = self._count_wordless()
        if wordless < len(self._ahead) and wordless <= self._empty_lines:
            place, annotation = self._ahead[wordless]
            try:
                multiword = annotation.multiword_tokens if isinstance(annotation, DependencyTree) else []
                alignment = align(sentence, annotation.words, multiword)
            except TextMismatchError as mismatch:
                problem = f"is not the text of {self.text_name}:{self._line}. {mismatch}"
                self._mismatch = self._mismatch or place.error(problem)
                if not wordless:
                    raise self._mismatch from None
            else:
                self._ahead.clear()
                self._last, self._empty_lines, self._mismatch = place, 0, None
                return annotation, alignment
        if not wordless:
            raise InputError(
                f"{self.path}:{self._last.line}: too few sentences. The file ends after sentence "
                f"{self._last.sentence}, with none for {self.text_name}:{self._line}. Annotate the whole text."
            )
        self._last, _ = self._ahead.popleft()
        return Forest(sentence.words), own_alignment(sentence)

    def finish(self) -> None:
        """Check that no record is left over."""
        extra = min(self._count_wordless(), self._empty_lines)
        if extra < len(self._ahead):
            problem = (
                f"is one too many: {self.text_name} ends after line {self._line}. Is it another text's annotation?"
            )
            raise self._mismatch or self._ahead[extra][0].error(problem)

    def _count_wordless(self) -> int:
        """Read up to the next record with words, and count those before it."""
        while not (self._ahead and self._ahead[-1][1].words):
            if (record := next(self._records, None)) is None:
                return len(self._ahead)
            self._ahead.append(record)
        return len(self._ahead) - 1
