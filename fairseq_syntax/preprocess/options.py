"""What `preprocess` is asked to do."""

from dataclasses import MISSING, dataclass
from pathlib import Path

from fairseq_syntax.flags import at_least, flag
from fairseq_syntax.preprocess.cleaning import Cleaning
from fairseq_syntax.preprocess.corpora import CORPORA
from fairseq_syntax.preprocess.treatment_options import TreatmentOptions, corpus_flag
from fairseq_syntax.preprocess.treebanks import TREEBANKS


@dataclass
class PreprocessOptions(TreatmentOptions):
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
