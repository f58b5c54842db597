"""One language's way from raw text to tokens and back, and the file that holds it for both sides."""

import io
import json
import unicodedata
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from subword_nmt.apply_bpe import BPE

from fairseq_syntax.errors import InputError
from fairseq_syntax.extras import import_extra
from fairseq_syntax.storage import damaged, read_versioned_json, write_atomically
from fairseq_syntax.syntax.words import SENTENCEPIECE_MARKER
from fairseq_syntax.text.pieces import load_model
from fairseq_syntax.text.subwords import join_subwords
from fairseq_syntax.text.tokenizers import TOKENIZERS, Tokenizer

FORMAT_VERSION = 1
TEXT_SETTINGS = "text.json"


@dataclass(frozen=True)
class Pipeline:
    language: str
    tokenizer: str = "none"
    lowercase: bool = False
    simplify: bool = False  # traditional Chinese characters become simplified ones
    bpe_codes: str | None = None  # as subword-nmt writes them
    sentencepiece_model: str | None = None  # in base64

    def words(self, line: str, tokenized: bool = False) -> list[str]:
        line = line if self.tokenizer == "none" else unicodedata.normalize("NFC", line)
        line = self._simplifier.convert(line.replace("\0", " ")) if self.simplify else line
        words = line.split() if tokenized else self._tokenizer.tokenize(line)
        # Only now, because a tokenizer tells abbreviations from the ends of sentences by their case.
        return [word.lower() for word in words] if self.lowercase else words

    def tokens(self, words: list[str]) -> list[str]:
        if self.sentencepiece_model:
            return self._sentencepiece.encode(" ".join(words), out_type=str)
        return self._bpe.segment_tokens(words) if self.bpe_codes else words

    def joined(self, tokens: str) -> str:
        """Undo the subwords of a line that a model wrote."""
        if self.sentencepiece_model:  # then @@ is text, and a line is in pieces even if it has no marker
            return join_subwords(f"{SENTENCEPIECE_MARKER} {tokens}", "sentencepiece")
        # The text may have been cut by a model that this pipeline does not know.
        return join_subwords(join_subwords(tokens, "bpe"), "sentencepiece")

    def detokenize(self, words: list[str]) -> str:
        return self._tokenizer.detokenize(words)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        return TOKENIZERS[self.tokenizer](self.language)

    @cached_property
    def _simplifier(self) -> Any:
        return import_extra("opencc", "zh").OpenCC("t2s")

    @cached_property
    def _bpe(self) -> BPE:
        return BPE(io.StringIO(self.bpe_codes))

    @cached_property
    def _sentencepiece(self) -> Any:
        return load_model(self.sentencepiece_model or "")


def save_pipelines(path: Path, source: Pipeline, target: Pipeline) -> None:
    content = {"format_version": FORMAT_VERSION, "source": asdict(source), "target": asdict(target)}
    write_atomically(path, json.dumps(content, ensure_ascii=False, indent=1).encode())


def load_pipelines(path: Path) -> tuple[Pipeline, Pipeline]:
    content = read_versioned_json(path, FORMAT_VERSION)
    try:
        source, target = Pipeline(**content["source"]), Pipeline(**content["target"])
        if source.tokenizer in TOKENIZERS and target.tokenizer in TOKENIZERS:
            return source, target
    except (KeyError, TypeError):
        pass
    raise damaged(path)


def load_pipelines_for(path: Path, languages: tuple[str, str]) -> tuple[Pipeline, Pipeline]:
    """Load the pipelines of this source and target. The file may have been made for the opposite direction."""
    source, target = load_pipelines(path)
    if (source.language, target.language) == languages:
        return source, target
    if (target.language, source.language) == languages:
        return target, source
    raise InputError(f"{path} is for {source.language}-{target.language}, not {'-'.join(languages)}.")
