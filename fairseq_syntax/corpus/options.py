"""What `preprocess` is asked to do."""

from dataclasses import MISSING, dataclass
from pathlib import Path

from fairseq_syntax.common.flags import at_least, flag
from fairseq_syntax.corpus import inputs
from fairseq_syntax.corpus.cleaning.holding_out import ONE_IN, USUAL_MOST
from fairseq_syntax.corpus.cleaning.lengths import Cleaning
from fairseq_syntax.corpus.treatment_options import TreatmentOptions, corpus_flag


@dataclass
class PreprocessOptions(TreatmentOptions):
    name: str = flag(MISSING, "read this corpus or treebank", names=("name",))
    out: Path = flag(
        MISSING, "write to this new or empty folder", type=Path, required=True, metavar="DIR", changes_results=False
    )
    local: Path | None = flag(
        None,
        "read your own corpus, or your copy of a known one, from here. Without it, public data is fetched",
        type=Path,
        metavar="FILE_OR_FOLDER",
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
    more_data: list[inputs.MoreData] = corpus_flag(
        [],
        "also train on these pairs, with TAG in front of each source, such as BT for <BT>. It can be repeated",
        type=inputs.more_data,
        metavar="FILE_OR_FOLDER[:TAG]",
    )
    held_out: int | None = corpus_flag(
        None,
        "cut off N pairs for the valid set and N for the test set, where the corpus lacks them "
        f"(default: one pair in {ONE_IN}, and at most {USUAL_MOST})",
        type=at_least(1),
        metavar="N",
    )
    keep_repeats: bool = corpus_flag(
        False, "keep repeated and untranslated training pairs, and those whose source is in a valid or test set"
    )
    encoding: str | None = corpus_flag(
        None, "read text files in this encoding, such as cp1252 (default: UTF-8)", type=inputs.encoding, metavar="NAME"
    )
