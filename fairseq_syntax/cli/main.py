"""The `fairseq-syntax` command."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from fairseq_syntax.cli import check, demo, linearize, parse, prepare, show, train_parser
from fairseq_syntax.errors import message_for

COMMANDS = {
    "demo": demo,
    "train-parser": train_parser,
    "parse": parse,
    "prepare": prepare,
    "check": check,
    "linearize": linearize,
    "show": show,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fairseq-syntax", description="Source-side syntax for fairseq.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    args = parser.parse_args(argv)
    # Forced, because importing fairseq has configured logging already.
    logging.basicConfig(format="%(asctime)s | %(message)s", datefmt="%H:%M:%S", level=logging.INFO, force=True)
    try:
        COMMANDS[args.command].run(args)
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
