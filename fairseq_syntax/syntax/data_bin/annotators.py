"""Makes a layer's records from sentences, by a parser or from the user's file. Files and new text share this code."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fairseq_syntax.corpus.annotation import format_of
from fairseq_syntax.corpus.text.tags import Tags
from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.syntax.aligning.cutting import CutLine, WordCutter
from fairseq_syntax.syntax.aligning.matching import AnnotationFile
from fairseq_syntax.syntax.data_bin.layers.base import Layer, alignment_fields
from fairseq_syntax.syntax.data_bin.records import Record
from fairseq_syntax.syntax.parsers.batching import WINDOW, Words
from fairseq_syntax.syntax.parsers.interface import Parser


class ParserAnnotator:
    def __init__(self, layer: Layer, parser: Parser, cutter: WordCutter | None = None) -> None:
        self.layer, self.parser, self.cutter = layer, parser, cutter or WordCutter()
        self.scored = parser.gives_scores

    def annotate(self, sentences: list[Sentence]) -> list[Record]:
        lines = self.cutter.cut(sentences)
        return self.records(lines, self.parse([line.words for line in lines]))

    def records(self, lines: list[CutLine], annotations: list[Any]) -> list[Record]:
        if self.layer.formats and self.parser.parses_in_pieces:  # only trees are parsed in pieces, and states are not
            self.layer.counts["in pieces"] += sum(len(line.words) > WINDOW for line in lines)
        return [
            alignment_fields(line.tags + line.words, line.alignment)
            | self.layer.store(self.layer.with_tags(line.tags, annotation))
            for line, annotation in zip(lines, annotations, strict=True)
        ]

    def parse(self, sentences: list[list[str]]) -> list[Any]:
        request = self.layer.request
        return self.layer.accept(self.parser.analyse(sentences, [request])[request])

    def parsed_ahead(self, sentences: list[Words]) -> list[Any] | None:
        """Return the annotations of these sentences if they need no parsing."""
        return None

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


class Chunk:
    """Sentences that are annotated for several layers. Each tokenizer and each parser goes over them once."""

    def __init__(self, sentences: list[Sentence]) -> None:
        self.sentences = sentences
        self._lines: dict[str | None, list[CutLine]] = {}  # by tokenizer

    def lines(self, cutter: WordCutter) -> list[CutLine]:
        if cutter.name not in self._lines:
            self._lines[cutter.name] = cutter.cut(self.sentences)
        return self._lines[cutter.name]

    def words(self, cutter: WordCutter) -> list[Words]:
        return [line.words for line in self.lines(cutter)]

    def answers(self, annotators: Mapping[str, ParserAnnotator]) -> Iterator[tuple[str, list[Any]]]:
        """Yield each layer's name, and its parser's answers to its request."""
        for parser in dict.fromkeys(annotator.parser for annotator in annotators.values()):
            requests = {name: each.layer.request for name, each in annotators.items() if each.parser is parser}
            found = parser.analyse(self.words(annotators[next(iter(requests))].cutter), set(requests.values()))
            yield from ((name, found[request]) for name, request in requests.items())

    def annotate(self, annotators: Mapping[str, Annotator]) -> Iterator[tuple[str, list[Record]]]:
        """Yield each layer's name and records, in no fixed order."""
        to_parse = {}
        for name, annotator in annotators.items():
            if isinstance(annotator, FileAnnotator):
                yield name, annotator.annotate(self.sentences)
            elif (annotations := annotator.parsed_ahead(self.words(annotator.cutter))) is not None:
                yield name, annotator.records(self.lines(annotator.cutter), annotations)
            else:
                to_parse[name] = annotator
        for name, answers in self.answers(to_parse):
            annotator = to_parse[name]
            yield name, annotator.records(self.lines(annotator.cutter), annotator.layer.accept(answers))
