"""Layers for text that is not in a data-bin."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch
from fairseq.data import Dictionary, LanguagePairDataset

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.annotation import format_of
from fairseq_syntax.corpus.text.words import Sentence, checked_sentence
from fairseq_syntax.model.batches.dataset import RecordList, SyntaxDataset
from fairseq_syntax.model.method import Feed
from fairseq_syntax.syntax.data_bin.annotators import Annotator, Chunk, FileAnnotator, ParserAnnotator
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.layers.base import words_record
from fairseq_syntax.syntax.data_bin.manifest import WORDS, RawLines, kind_of
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.data_bin.reserved_tokens import clean_line

logger = logging.getLogger(__name__)


class NewText:
    """Annotates lines as the data-bin's own were: each layer from a given file of its format, or else by its parser."""

    def __init__(
        self, data_bin: DataBin, feeds: Sequence[Feed], files: Sequence[Path], text_name: str, device: torch.device
    ) -> None:
        self.name, self.feeds = text_name, feeds
        # `first_line` is the number of the first line of the latest call to `read`.
        self.first_line, self.lines_read = 1, 0
        self.subwords, self.respells = data_bin.manifest.splitting
        self.reads_raw_lines = data_bin.manifest.raw_lines is not None
        self._misses_raw_lines = data_bin.manifest.raw_lines not in (None, RawLines()) and any(
            feed.layer.tokenizer for feed in feeds
        )
        self.names = {feed.layer.name for feed in feeds}
        self.annotators: dict[str, Annotator] = {}
        unused, tags = set(files), data_bin.manifest.tags
        for name in self.names - {WORDS}:
            spec = data_bin.spec(name)
            layer = LAYERS[kind_of(name)](spec)
            if path := next((path for suffix in layer.formats for path in files if format_of(path) == suffix), None):
                self.annotators[name] = FileAnnotator(layer, path, text_name, tags)
                unused.discard(path)
                check_scores(feeds, name, self.annotators[name].scored, str(path))
            elif spec.parser:
                parser = data_bin.shared_parser(spec.parser).to(device)
                self.annotators[name] = ParserAnnotator(layer, parser, data_bin.cutter(spec.parser))
            else:
                raise InputError(
                    f"the {name} layer of {data_bin.path} came from annotation files, so there is no parser for "
                    f"new text. Give its annotation with --annotation FILE.{layer.formats[0]}"
                )
        for path in unused:
            raise InputError(
                f"{path} is a {format_of(path)} file by its name, and no layer of these models "
                f"({', '.join(sorted(self.names)) or 'none'}) is read from it. Rename it, or leave it out."
            )

    def read(self, lines: list[str], raw_lines: list[str] | None = None) -> list[Sentence]:
        """Split the text's next lines, which are already in tokens, into sentences.

        The parsers get the `raw_lines` behind them only if they did in training.
        """
        self.first_line, self.lines_read = self.lines_read + 1, self.lines_read + len(lines)
        numbered = enumerate(lines, self.first_line)
        found = [checked_sentence(line, self.subwords, self.name, number, self.respells) for number, line in numbered]
        if raw_lines is not None and self.reads_raw_lines:
            for sentence, raw in zip(found, raw_lines, strict=True):
                sentence.raw = raw
        elif self._misses_raw_lines and self.first_line == 1:
            logger.warning(
                "the parser read raw lines in training, and now gets %s detokenized, whose case or spaces may differ. "
                "`fairseq-syntax translate` gives it the raw lines.",
                self.name,
            )
        return found

    def annotate(self, sentences: list[Sentence]) -> dict[str, RecordList]:
        stores = {name: RecordList(records) for name, records in Chunk(sentences).annotate(self.annotators)}
        return stores | {WORDS: RecordList(map(words_record, sentences))} if WORDS in self.names else stores

    def dataset(
        self,
        lines: list[str],
        dictionaries: tuple[Dictionary, Dictionary],
        left_padded: bool = True,
        raw_lines: list[str] | None = None,
    ) -> SyntaxDataset:
        """Binarize and annotate the text's next lines, which are already in tokens."""
        sentences, (source, target) = self.read(lines, raw_lines), dictionaries
        tokens = [source.encode_line(clean_line(each.tokens), add_if_not_exist=False).long() for each in sentences]
        pairs = LanguagePairDataset(
            tokens, list(map(len, tokens)), source, tgt_dict=target, left_pad_source=left_padded
        )
        return SyntaxDataset(pairs, self.feeds, self.annotate(sentences), self.first_line)

    def finish(self) -> None:
        for annotator in self.annotators.values():
            annotator.finish()


def check_scores(feeds: Sequence[Feed], layer: str, scored: bool, origin: str) -> None:
    if not scored and any(feed.needs_scores for feed in feeds if feed.layer.name == layer):
        raise InputError(
            f"SoE and SoA need scores, and {origin} has none: bracket files carry no scores. "
            "Use --constituency-parser or a .forest file, or --arch forest_noscore."
        )
