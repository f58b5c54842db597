"""`python -m preprocess` is `fairseq-syntax preprocess`."""

import argparse
import sys
from collections.abc import Sequence

from fairseq_syntax.cli import preprocess
from fairseq_syntax.cli.main import run_command
from fairseq_syntax.cli.preprocess import SIDES, run  # noqa: F401


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m preprocess", description=preprocess.__doc__)
    preprocess.add_arguments(parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(run, argument_parser().parse_args(argv))


if __name__ == "__main__":
    sys.exit(main())
