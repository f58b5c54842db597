"""Copy a data-bin and add training pairs, in which words get the modifiers that they have in other sentences."""

import argparse
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.flags import at_least
from fairseq_syntax.common.storage import new_folder
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.grafting.corpus import TrainingText
from fairseq_syntax.syntax.grafting.grafts import graft


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_bin", type=Path, metavar="BIN", help="a data-bin that has the source's dependency trees")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="write the new data-bin to this new or empty folder"
    )
    parser.add_argument(
        "--syntax-layer", default="dependency", help="read this layer of dependency trees (default: dependency)"
    )
    parser.add_argument(
        "--seed", type=at_least(0), default=1, metavar="N", help="the seed of the aligner and the choices (default: 1)"
    )


def run(args: argparse.Namespace) -> None:
    corpus = TrainingText(DataBin.prepared(args.data_bin), args.syntax_layer)
    with new_folder(args.out) as out:
        grafts = list(graft(corpus.aligned_pairs(args.seed), args.seed))
        if not grafts:
            raise InputError(f"no modifier in {args.data_bin} fits another sentence. The corpus may be too small.")
        corpus.write(grafts, out)
    print(f"{args.out}: {len(corpus.trees)} pairs, and {len(grafts)} grafted ones")
