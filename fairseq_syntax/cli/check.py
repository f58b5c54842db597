"""Verify every file of a data-bin, and every sentence of every layer."""

import argparse
from pathlib import Path

from fairseq_syntax.syntax.data_bin.check import check_data_bin


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_bin", type=Path, metavar="BIN", help="verify this data-bin, which prepare wrote")


def run(args: argparse.Namespace) -> None:
    for line in check_data_bin(args.data_bin):
        print(line, flush=True)
