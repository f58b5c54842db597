"""Print one sentence of a data-bin as the models get it, and optionally draw its trees."""

import argparse
from pathlib import Path

from fairseq_syntax.common.storage import replace_file
from fairseq_syntax.syntax.display.example import describe, read_example
from fairseq_syntax.syntax.display.svg import draw_example


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data_bin", type=Path, metavar="BIN", help="read the sentence from this data-bin, which prepare wrote"
    )
    parser.add_argument(
        "--split", default="test", help="take the sentence from this split, such as train or valid (default: test)"
    )
    parser.add_argument(
        "--index",
        type=int,
        default=0,
        metavar="N",
        help="show sentence N, counting from 0 as the S-N lines of fairseq-generate do (default: 0)",
    )
    parser.add_argument(
        "--svg", type=Path, metavar="FILE", help="also draw the sentence's trees and forest into this SVG file"
    )


def run(args: argparse.Namespace) -> None:
    example = read_example(args.data_bin, args.split, args.index)
    if args.svg:
        replace_file(args.svg, draw_example(example))
    print(describe(example))
