"""A pretrained model's tokens as fairseq's dictionaries, and its tokenizer as our pipelines."""

import base64
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.hugging_face.families import family_of
from fairseq_syntax.common.hugging_face.hub import load_config, load_tokenizer
from fairseq_syntax.corpus.text.fast_tokenizer import FastTokenizer
from fairseq_syntax.corpus.text.pipeline import Pipeline

NO_ROW = -1
SPECIAL_TOKENS = {
    "bos": "<s>",
    "pad": "<pad>",
    "eos": "</s>",
    "unk": "<unk>",
}  # the first of each dictionary
FEWEST_NAMED = 1 / 2  # the share of a model's rows that its own tokenizer has tokens for


@dataclass(frozen=True)
class Vocabulary:
    symbols: list[str]  # in fairseq's order
    rows: list[int]  # each one's row in their model, or NO_ROW for a special token that only fairseq has

    def symbols_of(self, rows: list[int]) -> str:
        return " ".join(self.symbols[self.rows.index(row)] for row in rows)

    def save(self, path: Path) -> None:
        path.write_text("".join(f"{symbol} 1\n" for symbol in self.symbols[len(SPECIAL_TOKENS) :]), encoding="utf-8")


class PretrainedText:
    """It needs none of the model's weights."""

    def __init__(self, name: Path) -> None:
        self.name, self.family = name, family_of(name)
        self.config, self.tokenizer = load_config(name), load_tokenizer(name)

    def pipelines(self, languages: tuple[str, str]) -> tuple[Pipeline, Pipeline]:
        tags = self.family.language_tag if self.language_tags else ""
        source, target = (
            Pipeline(language, tags=tags, is_pretrained=True, **model)
            for language, model in zip(languages, self._subword_models, strict=True)
        )
        return source, target

    @cached_property
    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        tokenizer, size = self.tokenizer, self.config.vocab_size
        source = self._vocabulary(tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {}), size)
        if not getattr(tokenizer, "separate_vocabs", False):
            return source, source
        return source, self._vocabulary(tokenizer.target_encoder, self.config.decoder_vocab_size)

    @cached_property
    def language_tags(self) -> dict[str, str]:
        """The model's tag of each language, by the code in it."""
        matches = map(re.compile(self.family.language_tag).fullmatch, self.vocabularies[0].symbols)
        return {match[match.lastindex]: match[0] for match in matches if match and match.lastindex}

    @cached_property
    def _subword_models(self) -> list[dict[str, Any]]:
        """Marian's and M2M-100's tokenizers call SentencePiece itself."""
        if hasattr(self.tokenizer, "backend_tokenizer"):
            return [{"tokenizer_json": self.tokenizer.backend_tokenizer.to_str()}] * 2
        shared: Any = getattr(self.tokenizer, "sp_model", None)
        models = [getattr(self.tokenizer, name, shared) for name in ("spm_source", "spm_target")]
        if not all(models):
            raise InputError(f"{self.name} has a {type(self.tokenizer).__name__}, which we cannot use. Name another.")
        return [{"sentencepiece_model": base64.b64encode(model.serialized_model_proto()).decode()} for model in models]

    def _vocabulary(self, ids: dict[str, int], size: int) -> Vocabulary:
        """A row without a token that a line could hold is named after its number. It keeps its share of the softmax."""
        description = self._subword_models[0].get("tokenizer_json")
        spelling = FastTokenizer(description).spelling if description else str
        tokens = {row: spelling(token) for token, row in ids.items() if row < size}
        if len(tokens) < FEWEST_NAMED * size:  # `transformers` makes up an empty tokenizer for a folder without one
            raise InputError(
                f"{self.name} has {size} tokens, but its tokenizer {len(tokens)}. Save its own tokenizer beside it."
            )
        special = {
            symbol: ids.get(getattr(self.tokenizer, f"{role}_token"), NO_ROW) for role, symbol in SPECIAL_TOKENS.items()
        }
        if special["<s>"] in (special["<pad>"], special["</s>"], special["<unk>"]):
            special["<s>"] = NO_ROW
        rows = dict(special)
        for row in (row for row in range(size) if row not in special.values()):
            token = tokens.get(row, "")
            rows[token if token.split() == [token] and token not in rows else f"<row{row}>"] = row
        return Vocabulary(list(rows), list(rows.values()))


@lru_cache(maxsize=1)  # a large tokenizer takes seconds to load
def pretrained_text(name: Path) -> PretrainedText:
    return PretrainedText(name)
