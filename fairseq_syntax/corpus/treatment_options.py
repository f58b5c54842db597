"""The options of `preprocess` that name the languages, and say how their text is cut."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_syntax.common.flags import at_least, flag
from fairseq_syntax.corpus.text.tokenizers import TOKENIZERS

USUAL_PIECES = 8000
FOR_A_CORPUS = "for a corpus"
corpus_flag = partial(flag, group=FOR_A_CORPUS)


def _language(side: str) -> Any:
    names = (f"-{side[0]}", f"--{side}-lang")
    return corpus_flag(None, f"name the {side} language by a code such as en or pt-BR", names=names, metavar="LANG")


def _tokenizer(side: str) -> Any:
    return corpus_flag(
        None,
        f"cut the {side} into words with this tokenizer. The default is the corpus's or the language's, "
        "and none for raw text with SentencePiece",
        choices=TOKENIZERS,
    )


def _merges(side: str) -> Any:
    help_text = (
        f"tokenize the text, and learn this many BPE merges for the {side}. A side without any keeps whole words"
    )
    return corpus_flag(0, help_text, type=at_least(0), metavar="N")


def _vocabulary_size(side: str) -> Any:
    help_text = (
        f"learn this many subwords for the {side}. SentencePiece takes the other side's number, or else {USUAL_PIECES}"
    )
    return corpus_flag(0, help_text, type=at_least(0), metavar="N")


def _subword_model(side: str) -> Any:
    help_text = f"cut the {side} with these BPE codes or this SentencePiece model, and learn none"
    return corpus_flag(None, help_text, type=Path, metavar="FILE")


@dataclass(kw_only=True)
class TreatmentOptions:
    source_lang: str = _language("source")
    source_tokenizer: str | None = _tokenizer("source")
    source_vocabulary_size: int = _vocabulary_size("source")
    source_merges: int = _merges("source")
    source_subword_model: Path | None = _subword_model("source")
    target_lang: str = _language("target")
    target_tokenizer: str | None = _tokenizer("target")
    target_vocabulary_size: int = _vocabulary_size("target")
    target_merges: int = _merges("target")
    target_subword_model: Path | None = _subword_model("target")
    subwords: str | None = corpus_flag(
        None,
        "cut the text into this kind of subwords. The default is sentencepiece for your own raw text, unless a "
        "tokenizer, a number of merges or a subword model is given, and otherwise bpe",
        choices=("bpe", "sentencepiece"),
    )
    like: Path | None = corpus_flag(
        None,
        "take the tokenizers, the case, the script and the subword models from an earlier text.json, "
        "or from the pretrained model hf:NAME_OR_FOLDER",
        type=Path,
        metavar="TEXT.JSON",
    )
    tokenized: bool = corpus_flag(False, "take the text as tokenized already")
    lowercase: bool = corpus_flag(False, "lowercase both sides")
    simplify: bool = corpus_flag(False, "write Chinese in the simplified script")

    def size(self, side: str) -> int:
        """Return the number of subwords that is asked for the source or the target, or 0."""
        return getattr(self, f"{side}_vocabulary_size") or getattr(self, f"{side}_merges")
