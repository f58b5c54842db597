"""The `fairseq-syntax` command."""

import argparse
import ast
import importlib
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType

from fairseq_syntax.common.errors import message_for
from fairseq_syntax.version import VERSION


class Commands(Mapping[str, ModuleType]):
    """Each subcommand's module, by its name. One is imported only when it is asked for, since most need torch."""

    def __init__(self, *names: str) -> None:
        self.files = {name: Path(__file__).with_name(f"{name.replace('-', '_')}.py") for name in names}

    def __getitem__(self, name: str) -> ModuleType:
        return importlib.import_module(f"{__package__}.{self.files[name].stem}")

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def summary(self, name: str) -> str | None:
        """The module's docstring, without importing it."""
        return ast.get_docstring(ast.parse(self.files[name].read_bytes()))


COMMANDS = Commands(
    "demo",
    "experiment",
    "preprocess",
    "train-parser",
    "parse",
    "prepare",
    "check",
    "graft",
    "linearize",
    "show",
    "shortlist",
    "choose",
    "plain",
    "compare",
    "summarize",
    "reliance",
    "forest-to-string",
    "export",
    "translate",
)


def argument_parser(with_arguments_of: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="fairseq-syntax", description="Source-side syntax for fairseq.")
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s {VERSION}", help="show the installed version and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        summary = COMMANDS.summary(name)
        command = commands.add_parser(name, help=summary, description=summary)
        if name in with_arguments_of:
            COMMANDS[name].add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] == "experiment":
        argv = COMMANDS["experiment"].join_values(argv)
    args = argument_parser(argv[:1]).parse_args(argv)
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
