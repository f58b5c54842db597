"""Parse tokenized text, one sentence per line, and print trees or forests."""

import argparse
import sys
from pathlib import Path

from fairseq_syntax.cli.arguments import add_cpu, add_pruning, add_subwords
from fairseq_syntax.modules.hardware import best_device
from fairseq_syntax.parsing.constituency import FOREST_MARGIN
from fairseq_syntax.parsing.storage import load_parser
from fairseq_syntax.parsing.text import PARSER_KINDS, parse_text
from fairseq_syntax.syntax.files import STDIN
from fairseq_syntax.syntax.pruning import MAX_SYMBOLS, Pruning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, nargs="?", default=STDIN, help="default: standard input")
    parser.add_argument("--parser", type=Path, required=True, metavar="DIR", help="a folder from train-parser")
    parser.add_argument("--format", choices=PARSER_KINDS, required=True, help="conllu needs a dependency parser")
    add_subwords(parser, default="bpe")
    add_pruning(parser)
    parser.set_defaults(forest_margin=FOREST_MARGIN, max_symbols=MAX_SYMBOLS)
    add_cpu(parser)


def run(args: argparse.Namespace) -> None:
    parser = load_parser(args.parser, PARSER_KINDS[args.format]).to(best_device(args.cpu))
    pruning = Pruning(args.forest_margin, args.max_symbols)
    sys.stdout.writelines(parse_text(parser, args.file, args.format, args.subwords, pruning))
