"""Print each tree or forest of a file as the sequence of symbols that a model would read."""

import argparse
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import STDIN
from fairseq_syntax.syntax.tree_files.formats import READERS, read_phrases
from fairseq_syntax.syntax.trees.linearization import linearize


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        nargs="?",
        default=STDIN,
        help="read the trees or forests from this file (default: standard input)",
    )
    parser.add_argument(
        "--scheme",
        choices=("mixed", "forest"),
        required=True,
        help="choose mixed to print labels and words, or forest to print the symbols of a packed forest",
    )
    parser.add_argument(
        "--weights", action="store_true", help="print each forest symbol's weight instead of the symbol"
    )
    parser.add_argument(
        "--format",
        choices=READERS,
        help="read the file in this format (default: the one that its name says, or else ptb)",
    )


def run(args: argparse.Namespace) -> None:
    if args.weights and args.scheme != "forest":
        raise InputError("--weights needs --scheme forest. The mixed scheme has no weights.")
    # Read the whole file before printing, so that a fault late in it leaves no partial result.
    lines = [linearize(forest, args.scheme, args.weights) for _, forest in read_phrases(args.file, args.format)]
    for line in lines:
        print(line)
