"""One language's way from raw text to tokens and back, and the file that holds it for both sides."""

import io
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor
from subword_nmt.apply_bpe import BPE

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.extras import import_extra
from fairseq_syntax.common.storage import damaged, read_versioned_json, write_atomically
from fairseq_syntax.corpus.text.fast_tokenizer import FastTokenizer
from fairseq_syntax.corpus.text.languages import lowercase, same_languages
from fairseq_syntax.corpus.text.pieces import cut_losslessly, load_model
from fairseq_syntax.corpus.text.subwords import join_subwords
from fairseq_syntax.corpus.text.tags import Tags
from fairseq_syntax.corpus.text.tokenizers import FIRST_TOKENIZERS, TOKENIZERS, Tokenizer
from fairseq_syntax.corpus.text.words import SENTENCEPIECE_MARKER

FORMAT_VERSION = 3  # version 2 lacks a pipeline's last two fields
TEXT_SETTINGS = "text.json"
RAW_FOLDER = "raw"  # beside that file, with the lines as they came


@dataclass(frozen=True)
class Pipeline:
    language: str
    tokenizer: str = "none"
    lowercase: bool = False
    simplify: bool = False  # traditional Chinese characters become simplified ones
    bpe_codes: str | None = None  # as subword-nmt writes them
    sentencepiece_model: str | None = None  # in base64
    tags: str = ""  # a regular expression for one tag. Tags in front of a line stay as they are, one token each.
    # A model must get its text cut as in training. So what format 1 stored keeps that format's rules: sacremoses as
    # it is, one way of lowercasing for all languages, and SentencePiece's marker read as a space.
    first_rules: bool = False
    tokenizer_json: str | None = None  # a subword model of the `tokenizers` library
    is_pretrained: bool = False  # it is that of a pretrained model, so `prepare` gives it raw text

    @property
    def subwords(self) -> str:
        """How its tokens are marked. Whole words pass for BPE."""
        return "sentencepiece" if self.sentencepiece_model or self.tokenizer_json else "bpe"

    @property
    def has_subword_model(self) -> bool:
        return bool(self.bpe_codes or self.sentencepiece_model or self.tokenizer_json)

    def with_tags(self, tags: Sequence[str]) -> "Pipeline":
        """Return the pipeline that also knows these literal tags."""
        new = [re.escape(tag) for tag in dict.fromkeys(tags) if not self._tags.of([tag])]
        return replace(self, tags="|".join(filter(None, [self.tags, *new])))

    def split_tags(self, words: list[str]) -> tuple[list[str], list[str]]:
        """Return the tags in front of these words, and the rest."""
        tags = self._tags.of(words)
        return tags, words[len(tags) :]

    def words(self, line: str, tokenized: bool = False) -> list[str]:
        tags, rest = self.split_tags(line.split()) if self.tags else ([], [])
        line = " ".join(rest) if tags else line
        line = line if self.tokenizer == "none" else unicodedata.normalize("NFC", line)
        line = self._simplifier.convert(line.replace("\0", " ")) if self.simplify else line
        words = line.split() if tokenized else self._tokenizer.tokenize(line)
        if self.lowercase:  # only now, because a tokenizer tells abbreviations from the ends of sentences by their case
            words = [word.lower() if self.first_rules else lowercase(word, self.language) for word in words]
        return tags + words

    def tokens(self, words: list[str]) -> list[str]:
        return self.tokens_of_all([words])[0]

    def tokens_of_all(self, sentences: Sequence[list[str]]) -> list[list[str]]:
        """Cut each sentence's words into subwords. SentencePiece shares a batch among the cores."""
        parts = [self.split_tags(words) for words in sentences]
        subwords = self._subwords([words for _, words in parts])
        return [tags + tokens for (tags, _), tokens in zip(parts, subwords, strict=True)]

    def joined(self, tokens: str) -> str:
        """Undo the subwords of a line that a model wrote."""
        tags, rest = self.split_tags(tokens.split(" "))
        return " ".join(filter(None, [*tags, self._joined(" ".join(rest))]))

    def detokenize(self, words: list[str]) -> str:
        tags, rest = self.split_tags(words)
        return " ".join(filter(None, [*tags, self._tokenizer.detokenize(rest)]))

    def _subwords(self, sentences: list[list[str]]) -> list[list[str]]:
        if self.tokenizer_json:
            return self._fast_tokenizer.cut([" ".join(words) for words in sentences])
        if not self.sentencepiece_model:
            return [self._bpe.segment_tokens(words) for words in sentences] if self.bpe_codes else sentences
        model, texts = self._sentencepiece, [" ".join(words) for words in sentences]
        return model.encode(texts, out_type=str) if self.first_rules else cut_losslessly(model, texts)

    def _joined(self, tokens: str) -> str:
        if self.subwords == "sentencepiece":  # then @@ is text, and a line is in pieces even if it has no marker
            return join_subwords(f"{SENTENCEPIECE_MARKER} {tokens}", "sentencepiece")
        # The text may have been cut by a model that this pipeline does not know.
        return join_subwords(join_subwords(tokens, "bpe"), "sentencepiece")

    @cached_property
    def _tags(self) -> Tags:
        return Tags(self.tags)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return (FIRST_TOKENIZERS if self.first_rules else TOKENIZERS)[self.tokenizer](self.language)

    @cached_property
    def _simplifier(self) -> Any:
        return import_extra("opencc", "zh").OpenCC("t2s")

    @cached_property
    def _bpe(self) -> BPE:
        return BPE(io.StringIO(self.bpe_codes))

    @cached_property
    def _fast_tokenizer(self) -> FastTokenizer:
        return FastTokenizer(self.tokenizer_json or "")

    @cached_property
    def _sentencepiece(self) -> SentencePieceProcessor:
        return load_model(self.sentencepiece_model or "")


def save_pipelines(path: Path, source: Pipeline, target: Pipeline) -> None:
    content = {"format_version": FORMAT_VERSION, "source": asdict(source), "target": asdict(target)}
    write_atomically(path, json.dumps(content, ensure_ascii=False, indent=1).encode())


def load_pipelines(path: Path) -> tuple[Pipeline, Pipeline]:
    content = read_versioned_json(path, FORMAT_VERSION)
    try:
        rules = {"first_rules": content["format_version"] == 1}
        source, target = (Pipeline(**rules | content[side]) for side in ("source", "target"))
        re.compile(source.tags), re.compile(target.tags)
        if source.tokenizer in TOKENIZERS and target.tokenizer in TOKENIZERS:
            return source, target
    except (KeyError, TypeError, re.error):
        pass
    raise damaged(path)


def load_pipelines_for(path: Path, languages: tuple[str, str]) -> tuple[Pipeline, Pipeline]:
    """Load the pipelines of this source and target. The file may be for the other direction, or have other codes."""
    source, target = load_pipelines(path)
    for first, second in ((source, target), (target, source)):
        if same_languages((first.language, second.language), languages):
            return _with_code(first, languages[0], path), _with_code(second, languages[1], path)
    raise InputError(f"{path} is for {source.language}-{target.language}, not {'-'.join(languages)}.")


def _with_code(side: Pipeline, code: str, path: Path) -> Pipeline:
    if code != side.language and side.first_rules and side.tokenizer.startswith("moses"):
        raise InputError(
            f"{path} cuts words by the code {side.language}, and would cut {code} otherwise. Use its code."
        )
    return replace(side, language=code)
