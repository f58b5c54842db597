"""Reading the text that `prepare` is given. For a pretrained model it may be raw, and is then cut on the way."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import find_file, read_lines, read_rows
from fairseq_syntax.corpus.text.pipeline import Pipeline
from fairseq_syntax.corpus.text.token_files import TextOrigin, read_with_raw_lines
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER, Sentence, checked_sentence
from fairseq_syntax.syntax.data_bin.manifest import Manifest

SAMPLE_LINES = BATCH_LINES = 1000


def text_file(prefix: str, language: str) -> Path:
    if (path := find_file(Path(f"{prefix}.{language}"))) is None:
        raise InputError(f"{prefix}.{language}: no such file. Check the prefix and the language (text is PREFIX.LANG).")
    return path


@dataclass
class Texts:
    manifest: Manifest
    pretrained: tuple[Pipeline, ...] = ()  # those of the pretrained model that the data-bin is for

    def source(self, prefix: str) -> Iterator[Sentence]:
        """Read a split's source, with its raw lines if it has them and the data-bin's parsers read such lines."""
        manifest = self.manifest
        path = text_file(prefix, manifest.source_lang)
        if not (pipeline := self._cutter(path, manifest.source_lang)):
            yield from read_with_raw_lines(
                path, TextOrigin.of(path).raw if manifest.raw_lines else None, *manifest.splitting
            )
            return
        for number, line, tokens in _cut(path, pipeline):
            sentence = checked_sentence(" ".join(tokens), manifest.subwords, path, number, manifest.respells)
            sentence.raw = " ".join(line.split()) if manifest.raw_lines else None
            yield sentence

    def tokens(self, prefix: str, suffix: str) -> Iterator[list[str]]:
        """`suffix` is a language, or that of a word alignment."""
        if pipeline := self._cutter(path := text_file(prefix, suffix), suffix):
            return (tokens for _, _, tokens in _cut(path, pipeline))
        return (line.split() for _, line in read_lines(path))

    def _cutter(self, path: Path, language: str) -> Pipeline | None:
        """Return the pipeline that this file must still go through, if any."""
        if not (pipeline := next((side for side in self.pretrained if side.language == language), None)):
            return None
        if (made_by := TextOrigin.of(path).pipeline) and made_by.has_subword_model:
            if (made_by.sentencepiece_model, made_by.tokenizer_json) != (
                pipeline.sentencepiece_model,
                pipeline.tokenizer_json,
            ):
                raise InputError(f"{path} is in other subwords than the pretrained model's. Give the raw text.")
            return None
        lines = [line for _, line in islice(read_rows(path), SAMPLE_LINES) if line.strip()]
        return None if sum(SENTENCEPIECE_MARKER in line for line in lines) > len(lines) / 2 else pipeline


def _cut(path: Path, pipeline: Pipeline) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each line's number, the line and its tokens."""
    rows = read_rows(path)
    while batch := list(islice(rows, BATCH_LINES)):
        cut = pipeline.tokens_of_all([pipeline.words(line) for _, line in batch])
        yield from ((number, line, tokens) for (number, line), tokens in zip(batch, cut, strict=True))
