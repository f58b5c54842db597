"""Go from a corpus to a report on whether syntax helped. Repeat the command to go on after an interruption."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.flags import add_flags, options_from
from fairseq_syntax.experiment.options import PASSED_ON, ExperimentOptions, PassedOn

# The options of each command that an experiment must fill in itself.
KEPT_BY_THE_EXPERIMENT = {
    "preprocess": ("out", "source_lang", "target_lang"),
    "prepare": (
        *("destdir", "source_lang", "target_lang", "trainpref", "validpref", "testpref", "layers", "control"),
        *("dependency_parser", "constituency_parser", "num_shards", "shard_id", "train_only"),
    ),
    "compare": ("source", "text", "target_lang", "split", "details", "html", "json", "markdown", "latex"),
}
FILES_AS_TEXT = ("srcdict", "tgtdict", "alignfile")  # fairseq declares these flags of `prepare` as plain strings
PLACEHOLDER = "own"  # for the positional argument of `preprocess` and of `compare`


def join_values(argv: Sequence[str]) -> list[str]:
    """`--prepare --cpu` becomes `--prepare=--cpu`, since argparse would take the value for a flag."""
    joined: list[str] = []
    for argument in argv:
        if joined and joined[-1].removeprefix("--") in PASSED_ON and joined[-1].startswith("--"):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.usage = "%(prog)s SOURCE-TARGET [--data FILE_OR_FOLDER] [--dependency-parser PARSER] [options]"
    add_flags(parser, ExperimentOptions)


def run(args: argparse.Namespace) -> None:
    from fairseq_syntax.experiment.run import run_experiment  # late, so that --help needs no torch

    run_experiment(experiment_options(args))


def experiment_options(args: argparse.Namespace) -> ExperimentOptions:
    passed_on = {command: _read_passed_on(command, getattr(args, command) or []) for command in PASSED_ON}
    return options_from(argparse.Namespace(**vars(args) | passed_on), ExperimentOptions)


class PassedOnParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"--{self.prog}: {message}. See `fairseq-syntax {self.prog} --help`.")


def _read_passed_on(command: str, arguments: list[str]) -> PassedOn:
    """Have the command's own flags read its arguments. Only those that were given are returned, even at a default."""
    if not arguments:
        return {}
    from fairseq_syntax.cli import compare, prepare, preprocess  # late, so that --help needs no torch

    parser = PassedOnParser(command, add_help=False)
    {"preprocess": preprocess, "prepare": prepare, "compare": compare}[command].add_arguments(parser)
    flags = {action.dest: action for action in parser._actions if action.option_strings}
    for action in flags.values():
        action.required, action.default = False, argparse.SUPPRESS
    args = parser.parse_args(arguments + [PLACEHOLDER] * (command != "prepare"))
    for name in (name for name in KEPT_BY_THE_EXPERIMENT[command] if name in args):
        flag = flags[name].option_strings[-1]
        raise InputError(
            f"--{command} {flag}: the experiment sets this itself. See `fairseq-syntax experiment --help`."
        )
    if command == "compare":
        args.systems.pop()
        return compare.option_values(args)
    return {
        name: Path(value) if name in FILES_AS_TEXT else value for name, value in vars(args).items() if name in flags
    }
