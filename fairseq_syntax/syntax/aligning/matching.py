"""Pairing the lines of a text with the records of its annotation file."""

from collections import deque
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import Place
from fairseq_syntax.corpus.annotation import format_of
from fairseq_syntax.corpus.text.spellings import is_invisible, quoted
from fairseq_syntax.corpus.text.tags import USUAL_TAGS, Tags
from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.syntax.aligning.alignment import Alignment, TextMismatchError, align, own_alignment
from fairseq_syntax.syntax.tree_files.formats import READERS, Annotation
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest
from fairseq_syntax.syntax.trees.joining import join_records
from fairseq_syntax.syntax.trees.tags import with_tags


class Match(NamedTuple):
    annotation: Annotation
    alignment: Alignment
    records: int  # how many of the file's records the annotation is made of


def _invisible_text(record: Annotation | None) -> str:
    """Return a record's characters if all of them are invisible, and otherwise an empty string."""
    text = "".join("".join(record.words).split()) if record else ""
    return text if all(map(is_invisible, text)) else ""


class AnnotationFile:
    """Hands out one tree or forest per line, after checking its characters against that line.

    An empty line needs no record. It may have a wordless one, which looks just like a failed parse.
    A line may have several records, and they may leave out its tags.
    """

    def __init__(self, path: Path, text_name: str, tags: Tags | None = None) -> None:
        self.path, self.text_name, self.tags = path, text_name, tags or Tags(USUAL_TAGS)
        self.joined_lines = 0  # the number of lines that had several records
        # A dependency parse cannot fail, so a wordless one says nothing.
        self._records = (r for r in READERS[format_of(path)](path) if r[1].words or isinstance(r[1], Forest))
        self._ahead: deque[tuple[Place, Annotation]] = deque()
        self._last = Place(path, 1, 0)
        self._line = 0
        self._known_wordless = 0  # how many records at the front of `_ahead` are known to have no words
        self._empty_lines = 0  # the number of empty lines since the last record with words
        # The next record's mismatch is kept here as long as a failed parse might explain it.
        self._mismatch: InputError | None = None

    def take(self, sentence: Sentence) -> tuple[Annotation | None, Alignment]:
        """Return the next line's annotation, or None if the line is empty, and its alignment.

        A failed parse is a forest without hyperedges.
        """
        self._line += 1
        if not sentence.words:
            self._empty_lines += 1
            return None, own_alignment(sentence)
        wordless, tags = self._count_wordless(), self.tags.of(sentence.words)
        mismatch = None
        if wordless < len(self._ahead) and wordless <= self._empty_lines:
            try:
                match = self._match(sentence, tags, wordless)
            except TextMismatchError as error:
                mismatch = self._ahead[wordless][0].error(f"is not the text of {self.text_name}:{self._line}. {error}")
            else:
                for _ in range(wordless + match.records):
                    self._last = self._ahead.popleft()[0]
                self._empty_lines, self._known_wordless, self._mismatch = 0, 0, None
                self.joined_lines += match.records > 1
                return match.annotation, match.alignment
        if tags == sentence.words:  # to a parser that was not shown the tags, this line was empty
            self._empty_lines += 1
            nothing: Any = DependencyTree([], [], []) if format_of(self.path) == "conllu" else Forest([])
            return with_tags(tags, nothing), own_alignment(sentence)
        self._mismatch = self._mismatch or mismatch
        if not wordless and mismatch:
            raise self._mismatch or mismatch
        if not wordless:
            raise InputError(
                f"{self.path}:{self._last.line}: too few sentences. The file ends after sentence "
                f"{self._last.sentence}, with none for {self.text_name}:{self._line}. Annotate the whole text."
            )
        self._last = self._ahead.popleft()[0]
        self._known_wordless -= 1
        return Forest(sentence.words), own_alignment(sentence)

    def finish(self) -> None:
        """Check that no record is left over."""
        extra = min(self._count_wordless(), self._empty_lines)
        if extra < len(self._ahead):
            problem = (
                f"is one too many: {self.text_name} ends after line {self._line}. Is it another text's annotation?"
            )
            raise self._mismatch or self._ahead[extra][0].error(problem)

    def _match(self, sentence: Sentence, tags: list[str], first: int) -> Match:
        """Find the records from `first` on that spell exactly this line, or raise the mismatch that got furthest."""
        mismatches, line = [], "".join(sentence.words)
        for left_out in ([], tags) if tags else ([],):
            parts: list[Annotation] = []
            while (part := self._peek(first + len(parts))) and part.words:
                if parts or (unseen := _invisible_text(part)) in line:
                    parts.append(part)
                else:  # a comparison would overlook it, and join it to this line's first real record
                    raise TextMismatchError(f"It spells only {quoted(unseen)}.")
                if is_invisible(line[-1]) and not part.words[-1].endswith(line[-1]):
                    following = _invisible_text(self._peek(first + len(parts)))
                    if following and line.endswith(following):
                        continue  # the line's invisible end has a record of its own
                annotation = with_tags(left_out, join_records(parts))
                multiword = annotation.multiword_tokens if isinstance(annotation, DependencyTree) else []
                try:
                    return Match(annotation, align(sentence, annotation.words, multiword), len(parts))
                except TextMismatchError as mismatch:
                    mismatches.append(mismatch)
                    if not mismatch.line_goes_on:
                        break
        raise max(mismatches, key=lambda mismatch: mismatch.matched_words)

    def _peek(self, index: int) -> Annotation | None:
        """Return one of the records that are not handed out yet, or None after the last."""
        while len(self._ahead) <= index:
            if (record := next(self._records, None)) is None:
                return None
            self._ahead.append(record)
        return self._ahead[index][1]

    def _count_wordless(self) -> int:
        """Read up to the next record with words, and count those before it."""
        # A long run of failed parses is read ahead at once, and need not be counted again for each of its lines.
        count = self._known_wordless
        while (record := self._peek(count)) and not record.words:
            count += 1
        self._known_wordless = count
        return count
