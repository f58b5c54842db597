"""Makes a layer's records from sentences, by a parser or from the user's file. Files and new text share this code."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fairseq_syntax.data.layers.base import Layer, alignment_fields
from fairseq_syntax.modules.records import Record
from fairseq_syntax.parsing.batching import WINDOW
from fairseq_syntax.syntax.cutting import WordCutter
from fairseq_syntax.syntax.formats import format_of
from fairseq_syntax.syntax.matching import AnnotationFile
from fairseq_syntax.syntax.tags import Tags
from fairseq_syntax.syntax.words import Sentence


class ParserAnnotator:
    def __init__(self, layer: Layer, parser: Any, cutter: WordCutter | None = None) -> None:
        self.layer, self.parser, self.cutter = layer, parser, cutter or WordCutter()
        self.scored: bool = parser.gives_scores

    def annotate(self, sentences: list[Sentence]) -> list[Record]:
        lines = self.cutter.cut(sentences)
        annotations = self.parse([line.words for line in lines])
        if self.layer.formats and self.parser.parses_in_pieces:  # only trees are parsed in pieces, and states are not
            self.layer.counts["in pieces"] += sum(len(line.words) > WINDOW for line in lines)
        return [
            alignment_fields(line.tags + line.words, line.alignment)
            | self.layer.store(self.layer.with_tags(line.tags, annotation))
            for line, annotation in zip(lines, annotations, strict=True)
        ]

    def parse(self, sentences: list[list[str]]) -> list[Any]:
        return self.layer.parse(self.parser, sentences)

    def skip(self, sentences: Iterable[Sentence]) -> None:
        pass

    def finish(self) -> None:
        pass


class FileAnnotator:
    def __init__(self, layer: Layer, path: Path, text_name: str, tags: Tags | None = None) -> None:
        self.layer = layer
        self.file = AnnotationFile(path, text_name, tags)
        self.scored = format_of(path) == "forest"

    def annotate(self, sentences: list[Sentence]) -> list[Record]:
        """Return a record for each of `sentences`, which are the text's next lines."""
        records, joined_before = [], self.file.joined_lines
        for sentence in sentences:
            found, alignment = self.file.take(sentence)
            annotation = self.layer.adopt(found)
            records.append({**alignment_fields(annotation.words, alignment), **self.layer.store(annotation)})
        if self.file.joined_lines > joined_before:
            self.layer.counts["joined"] += self.file.joined_lines - joined_before
        return records

    def skip(self, sentences: Iterable[Sentence]) -> None:
        for sentence in sentences:
            self.file.take(sentence)

    def finish(self) -> None:
        self.file.finish()


Annotator = ParserAnnotator | FileAnnotator
