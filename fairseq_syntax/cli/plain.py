"""Print the translations in an output of fairseq-generate in their order, as the plain text that compare scores."""

import argparse
from pathlib import Path

from fairseq_syntax.cli.arguments import add_subwords
from fairseq_syntax.cli.text_options import add_text_options
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.evaluation.inputs.outputs import read_translations
from fairseq_syntax.evaluation.inputs.plain_text import load_sides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, metavar="OUTPUT", help="what fairseq-generate printed, or - for stdin")
    add_text_options(parser)
    add_subwords(parser, default="bpe")


def run(args: argparse.Namespace) -> None:
    target = load_sides(args.text, args.target_lang).target if args.text else None
    if not (lines := read_translations(args.output, args.subwords, target)):
        raise InputError(f"{args.output} is empty. Did fairseq-generate finish?")
    print(*lines, sep="\n")
