"""Put the BLEU and chrF of several test sets side by side."""

import argparse
from pathlib import Path

from fairseq_syntax.cli.arguments import add_table_files, write_tables
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.evaluation.report.overwriting import check_destinations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tests",
        type=Path,
        nargs="*",
        metavar="JSON",
        help="reports that `compare --json` wrote. Each file's name heads its column",
    )
    parser.add_argument(
        "--dev", type=Path, metavar="JSON", help="show this report of the dev set first, and leave it out of the mean"
    )
    add_table_files(parser)


def run(args: argparse.Namespace) -> None:
    # These are imported late, so that --help answers at once.
    from fairseq_syntax.evaluation.report.formats import as_terminal
    from fairseq_syntax.evaluation.report.summary import summarize

    if not (args.dev or args.tests):
        raise InputError("name the files that `fairseq-syntax compare --json` wrote.")
    check_destinations([args.markdown, args.latex], filter(None, [args.dev, *args.tests]))
    tables = summarize(args.dev, args.tests)
    write_tables(args, tables)
    print(as_terminal(tables), end="")
