"""A file of tokens, with what `preprocess` left beside it: the settings in text.json and the lines in raw/."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import find_file, read_lines
from fairseq_syntax.corpus.text.pipeline import RAW_FOLDER, TEXT_SETTINGS, Pipeline, load_pipelines
from fairseq_syntax.corpus.text.tags import USUAL_TAGS, Tags
from fairseq_syntax.corpus.text.words import Sentence, read_sentences


@dataclass(frozen=True)
class TextOrigin:
    """Where a text's tokens came from. Nothing is known of a text that `preprocess` did not write."""

    pipeline: Pipeline | None = None
    raw: Path | None = None

    @classmethod
    def of(cls, text: Path) -> "TextOrigin":
        """A folder named raw counts only beside a text.json, since users also keep uncleaned text under that name."""
        name, settings = text.name.removesuffix(".gz"), text.parent / TEXT_SETTINGS
        for pipeline in load_pipelines(settings) if settings.is_file() else ():
            if name.endswith(f".{pipeline.language}"):
                return cls(pipeline, find_file(text.parent / RAW_FOLDER / name))
        return cls()

    @property
    def subwords(self) -> str:
        return self.pipeline.subwords if self.pipeline else "bpe"

    @property
    def tag_pattern(self) -> str:
        """The pattern of the tags that the tokens keep whole, or an empty one if that is not known."""
        return self.pipeline.tags if self.pipeline else ""

    @property
    def language(self) -> str | None:
        return self.pipeline.language if self.pipeline else None

    def tags(self, given_pattern: str | None) -> Tags:
        return Tags((self.tag_pattern or USUAL_TAGS) if given_pattern is None else given_pattern)


def read_with_raw_lines(text: Path, raw: Path | None, subwords: str, respells: bool = True) -> Iterator[Sentence]:
    sentences = read_sentences(text, subwords, respells)
    if raw is None:
        yield from sentences
        return
    for number, (sentence, row) in enumerate(zip_longest(sentences, read_lines(raw)), 1):
        if sentence is None or row is None:
            shorter, longer = (text, raw) if sentence is None else (raw, text)
            raise InputError(
                f"{longer}:{number}: {shorter} ends before this line, so the two are not the same text. "
                f"Change both alike, or delete {raw}."
            )
        sentence.raw = row[1]
        yield sentence
