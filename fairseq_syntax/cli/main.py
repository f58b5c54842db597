"""The `fairseq-syntax` command."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Callable, Sequence

from fairseq_syntax.cli import (
    check,
    compare,
    demo,
    export,
    linearize,
    parse,
    prepare,
    show,
    summarize,
    train_parser,
    translate,
)
from fairseq_syntax.errors import message_for

COMMANDS = {
    "demo": demo,
    "train-parser": train_parser,
    "parse": parse,
    "prepare": prepare,
    "check": check,
    "linearize": linearize,
    "show": show,
    "compare": compare,
    "summarize": summarize,
    "export": export,
    "translate": translate,
}


def argument_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fairseq-syntax", description="Source-side syntax for fairseq.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = argument_parser().parse_args(argv)
    return run_command(COMMANDS[args.command].run, args)


def run_command(run: Callable[[argparse.Namespace], None], args: argparse.Namespace) -> int:
    """The exit status. What the user can fix is shown as one line."""
    # Forced, because importing fairseq has configured logging already.
    logging.basicConfig(format="%(asctime)s | %(message)s", datefmt="%H:%M:%S", level=logging.INFO, force=True)
    if isinstance(sys.stdout, io.TextIOWrapper):  # results are files like our input, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if (message := message_for(error)) is None:
            raise
        print(message, file=sys.stderr)
        return 1
    return 0
