"""What `preprocess` is asked to do."""

from dataclasses import MISSING, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_syntax.flags import at_least, flag
from fairseq_syntax.preprocess.cleaning import Cleaning
from fairseq_syntax.preprocess.corpora import CORPORA
from fairseq_syntax.preprocess.treebanks import TREEBANKS
from fairseq_syntax.text.tokenizers import TOKENIZERS

USUAL_PIECES = 8000
FOR_A_CORPUS = "for a corpus"
corpus_flag = partial(flag, group=FOR_A_CORPUS)


def _language(side: str) -> Any:
    names = (f"-{side[0]}", f"--{side}-lang")
    return corpus_flag(None, f"name the {side} language by a code such as en", names=names, metavar="LANG")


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


@dataclass
class PreprocessOptions:
    name: str = flag(MISSING, "read this corpus or treebank", names=("name",), choices=CORPORA | TREEBANKS)
    out: Path = flag(
        MISSING, "write to this new or empty folder", type=Path, required=True, metavar="DIR", changes_results=False
    )
    local: Path | None = flag(
        None, "read your own copy from this folder. Without it, public data is fetched", type=Path, metavar="DIR"
    )
    downloads: Path = flag(
        Path("downloads"),
        "keep fetched files in this folder, which runs can share (default: downloads)",
        type=Path,
        metavar="DIR",
        changes_results=False,  # every download is checked against its hash
    )

    source_lang: str = _language("source")
    source_tokenizer: str | None = _tokenizer("source")
    source_merges: int = _merges("source")
    source_subword_model: Path | None = _subword_model("source")
    target_lang: str = _language("target")
    target_tokenizer: str | None = _tokenizer("target")
    target_merges: int = _merges("target")
    target_subword_model: Path | None = _subword_model("target")
    subwords: str | None = corpus_flag(
        None, "cut words into this kind of subwords (default: bpe)", choices=("bpe", "sentencepiece")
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
    max_length: int = corpus_flag(
        Cleaning.max_length,
        f"drop a training pair if a side has more words than this (default: {Cleaning.max_length})",
        type=at_least(1),
        metavar="WORDS",
    )
    max_ratio: float = corpus_flag(
        Cleaning.max_ratio,
        f"drop a training pair if its lengths differ over R-fold (default: {Cleaning.max_ratio})",
        type=at_least(1, float),
        metavar="R",
    )
    sample: int | None = corpus_flag(
        None,
        "keep a random N of the training pairs, the same ones in every run, and then clean those",
        type=at_least(1),
        metavar="N",
    )
    utf_8: bool = corpus_flag(False, "read the LDC's releases as UTF-8, because you have converted them")
