"""Run the whole pipeline on generated data: parsers, prepare, training, decoding and BLEU."""

import argparse
from pathlib import Path

from fairseq_syntax.experiment.demo.run import run_demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("demo-output"),
        metavar="DIR",
        help="write the demo's data, models and logs into this folder (default: demo-output)",
    )


def run(args: argparse.Namespace) -> None:
    run_demo(args.out)
