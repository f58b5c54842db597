"""From a model's tokens back to plain text, as its corpus's text.json says."""

from pathlib import Path
from typing import NamedTuple

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.text.languages import base_language
from fairseq_syntax.corpus.text.pipeline import Pipeline, load_pipelines


class Sides(NamedTuple):
    source: Pipeline
    target: Pipeline


def load_sides(path: Path, target_lang: str | None = None) -> Sides:
    """Read a text.json. If `target_lang` is the language of its source, the model translates the other way."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. Name the text.json that `fairseq-syntax preprocess` wrote.")
    source, target = load_pipelines(path)
    for spelling in (str, base_language) if target_lang else ():  # the code as written can tell pt-BR from pt-PT
        if spelling(target.language) == spelling(target_lang):
            break
        if spelling(source.language) == spelling(target_lang):
            return Sides(target, source)
    return Sides(source, target)


def plain_line(tokens: str, side: Pipeline, is_joined: bool = False) -> str:
    """Join the subwords, unless that has been done, and undo the tokenizer."""
    return side.detokenize((tokens if is_joined else side.joined(tokens)).split())
