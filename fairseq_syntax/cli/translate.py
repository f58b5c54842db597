"""Translate raw text, line by line, with an exported model."""

import argparse
import sys
from pathlib import Path

from fairseq import utils

from fairseq_syntax.cli.arguments import add_cpu, add_user_dir, at_least
from fairseq_syntax.portable.translator import BEAM, BUFFER, load
from fairseq_syntax.progress import progress
from fairseq_syntax.syntax.files import STDIN, read_lines
from fairseq_syntax.training.precision import PRECISIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a folder from export")
    parser.add_argument("file", type=Path, nargs="?", default=STDIN, help="default: standard input")
    parser.add_argument("--beam", type=at_least(1), default=BEAM, metavar="N", help="hypotheses to keep")
    parser.add_argument("--annotation", metavar="FILE[:FILE]", help="the text's own trees or forests")
    parser.add_argument("--tokenized", action="store_true", help="the text is tokenized, and its translation stays so")
    parser.add_argument(
        "--buffer-size", type=at_least(1), metavar="N", help=f"lines to read at once (default: {BUFFER}, or 1 if typed)"
    )
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        help="of the products (default: fp32, or int8 for a quantized model on a CPU)",
    )
    add_cpu(parser)
    add_user_dir(parser)


def run(args: argparse.Namespace) -> None:
    translator = load(args.model, cpu=args.cpu, precision=args.precision)
    translator.task.owns_process = True
    translations = translator.stream(
        (line for _, line in read_lines(args.file)),
        args.beam,
        [Path(path) for path in utils.split_paths(args.annotation)] if args.annotation else [],
        tokenized=args.tokenized,
        buffer_size=args.buffer_size or (1 if args.file == STDIN and sys.stdin.isatty() else BUFFER),
        text_name="the input" if args.file == STDIN else str(args.file),
    )
    for line in translations if sys.stdout.isatty() else progress(translations, "translating"):
        print(line, flush=True)
