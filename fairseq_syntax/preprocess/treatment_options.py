"""The options of `preprocess` that name the languages, and say how their text is cut."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_syntax.flags import at_least, flag
from fairseq_syntax.text.tokenizers import TOKENIZERS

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
    return corpus_flag(
        0,
        f"learn this many BPE merges or SentencePiece pieces for the {side}. By default BPE keeps whole "
        f"words, and SentencePiece takes the other side's number, or else {USUAL_PIECES}",
        names=(f"--{side}-merges", f"--{side}-vocabulary-size"),
        type=at_least(0),
        metavar="N",
    )


def _subword_model(side: str) -> Any:
    help_text = f"cut the {side} with these BPE codes or this SentencePiece model, and learn none"
    return corpus_flag(None, help_text, type=Path, metavar="FILE")


@dataclass(kw_only=True)
class TreatmentOptions:
    source_lang: str = _language("source")
    source_tokenizer: str | None = _tokenizer("source")
    source_merges: int = _merges("source")
    source_subword_model: Path | None = _subword_model("source")
    target_lang: str = _language("target")
    target_tokenizer: str | None = _tokenizer("target")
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
        "take the tokenizers, the case, the script and the subword models from an earlier text.json",
        type=Path,
        metavar="TEXT.JSON",
    )
    tokenized: bool = corpus_flag(False, "take the text as tokenized already")
    lowercase: bool = corpus_flag(False, "lowercase both sides")
    simplify: bool = corpus_flag(False, "write Chinese in the simplified script")
