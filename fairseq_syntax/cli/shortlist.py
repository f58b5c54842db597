"""Write the candidates for `choose` into a finished training's folder: the best loss, and the mean of the last few."""

import argparse
from pathlib import Path

from fairseq_syntax.common.flags import at_least
from fairseq_syntax.evaluation.choosing.files import BEST, MEAN
from fairseq_syntax.evaluation.choosing.shortlist import LAST_FEW, shortlist


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the --save-dir of the training")
    parser.add_argument(
        "--last",
        type=at_least(1),
        default=LAST_FEW,
        metavar="N",
        help=f"average this many of the last checkpoints, or all if there are fewer (default: {LAST_FEW})",
    )
    parser.add_argument("--tidy", action="store_true", help=f"then delete the numbered checkpoints and {BEST}")


def run(args: argparse.Namespace) -> None:
    updates = shortlist(args.folder, args.last, args.tidy)
    print(f"{args.folder / MEAN}: the mean of the updates {', '.join(map(str, updates))}")
