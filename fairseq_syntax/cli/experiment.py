"""Go from a corpus to a report on whether syntax helped. Repeat the command to go on after an interruption."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from fairseq_syntax.cli.arguments import at_least, options_from
from fairseq_syntax.experiment.options import BACKBONES, STAGES, STUDIES, ExperimentOptions
from fairseq_syntax.experiment.pairs import PAIRS, SIZES, Pair

PASSED_ON = ("preprocess", "prepare", "compare")  # the commands that can be given arguments through this one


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
    parser.add_argument("pair", metavar="PAIR", help=f"the language pair whose settings to take: {', '.join(PAIRS)}")
    for title, add in (
        ("what to compare", _add_systems),
        ("data", _add_data),
        ("parsers", _add_parsers),
        ("training and tuning", _add_training),
        ("decoding and the report", _add_report),
        ("running", _add_running),
    ):
        add(parser.add_argument_group(title))
    defaults = ExperimentOptions("")
    parser.set_defaults(**{field.name: getattr(defaults, field.name) for field in fields(defaults)})


def _add_systems(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--methods",
        metavar="A,B",
        help=f"the systems to train, of which the first is the baseline (default: the pair's, mostly {Pair.methods})",
    )
    group.add_argument(
        "--controls", action="store_true", help="add each method's control, which has its size and no syntax"
    )
    group.add_argument("--studies", metavar="A,B", help=f"add these studies of the papers: {', '.join(STUDIES)}")
    group.add_argument("--backbone", choices=BACKBONES, help="the kind of encoder and decoder (default: lstm)")
    group.add_argument(
        "--size", choices=SIZES, help="the size of the corpus, the models and the parsers (default: small)"
    )
    group.add_argument("--seeds", metavar="1,2,3", help="train each system once with each of these seeds (default: 1)")
    group.add_argument(
        "--base-model",
        type=Path,
        metavar="CHECKPOINT",
        help="start every system from this trained model, and take its dictionaries and its subword model",
    )
    group.add_argument("--user-dir", metavar="DIR", help="the package that registers a method of your own")
    group.add_argument(
        "--define",
        action="append",
        metavar="METHOD=KIND",
        help="have a method read another kind of layer than its config names; repeatable",
    )


def _add_data(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--corpus",
        metavar="NAME",
        help="a corpus that `fairseq-syntax preprocess` knows, or auto to choose by --data (default: the pair's)",
    )
    group.add_argument(
        "--data", type=Path, metavar="DIR", help="your copy of the corpus; a public one is fetched without it"
    )
    group.add_argument("--source", metavar="LANG", help="the language to translate from, such as en")
    group.add_argument("--target", metavar="LANG", help="the language to translate into")
    group.add_argument("--max-length", type=at_least(1), metavar="N", help="drop training pairs with more than N words")
    group.add_argument(
        "--sample", type=at_least(0), metavar="N", help="train on a fixed random N of the pairs; 0 takes them all"
    )
    group.add_argument(
        "--subwords",
        choices=("bpe", "sentencepiece"),
        help="bpe cuts the tokenized target, and sentencepiece both sides of the raw text (default: bpe)",
    )
    group.add_argument(
        "--subword-model",
        metavar="FILE[,FILE]",
        help="apply these BPE codes or SentencePiece models, one for both languages or one for each, instead of "
        "learning any; none says that the text is in subwords already",
    )
    for command in PASSED_ON[:2]:
        _add_passed_on(group, command)
    group.add_argument(
        "--without-defaults",
        action="append",
        choices=("pair", *PASSED_ON[:2]),
        help="leave out the pair's settings, or the vocabulary flags that --size gives to that command; repeatable",
    )


def _add_passed_on(group: argparse._ArgumentGroup, command: str) -> None:
    help_text = f"pass one argument to `fairseq-syntax {command}`; repeatable"
    group.add_argument(f"--{command}", action="append", metavar="FLAG", help=help_text)


def _add_parsers(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--dependency-parser",
        metavar="PARSER",
        help="use this parser instead of training one: spacy:NAME, stanza:LANGUAGE, hf:NAME or a folder",
    )
    group.add_argument(
        "--constituency-parser",
        metavar="PARSER",
        help="use this parser for phrases and forests: stanza:LANGUAGE or a folder",
    )
    group.add_argument(
        "--treebanks",
        metavar="A,B",
        help="train parsers on these: ewt, gsd, NAME=DIR for your copy of one, or a folder with train and dev files",
    )
    group.add_argument(
        "--default-treebanks",
        metavar="A,B",
        help="the treebanks to use where no parser and no annotation is given (default: the pair's)",
    )
    group.add_argument("--parser-epochs", type=at_least(1), metavar="N", help="train each parser for N epochs")
    group.add_argument(
        "--parser-encoder", metavar="NAME", help="build the parsers on this Hugging Face model or folder"
    )
    group.add_argument("--live-parser", action="store_true", help="store no states, and let SAWR parse as it trains")


def _add_training(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--updates", type=at_least(1), metavar="N", help="train every system for N updates (default: the pair's)"
    )
    group.add_argument(
        "--batch-size",
        type=at_least(1),
        metavar="N",
        help="the sentences in an update, over all devices (default: %(default)s)",
    )
    group.add_argument(
        "--configs", type=Path, metavar="DIR", help="your copy of the Hydra configs (default: the package's)"
    )
    group.add_argument(
        "--set",
        dest="overrides",
        action="append",
        metavar="[NAME:]KEY=VALUE",
        help="a Hydra override, such as model.dropout=0.3, for all systems or for the named one; repeatable",
    )
    group.add_argument(
        "--sweep",
        action="append",
        metavar="KEY=A,B,C",
        help="try these values for every system, and keep the best on dev; repeat it to try all combinations",
    )
    group.add_argument(
        "--choose-by", choices=("bleu", "loss"), help="the dev score that decides a sweep (default: bleu)"
    )


def _add_report(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--beam", type=at_least(1), metavar="N", help="the size of the beam (default: %(default)s)")
    group.add_argument(
        "--lenpen",
        type=float,
        metavar="X",
        help="the length penalty; over 1 favours longer translations (default: %(default)s)",
    )
    group.add_argument(
        "--reliance",
        action="store_true",
        help="also decode each model with its control's syntax, and report what it loses",
    )
    _add_passed_on(group, "compare")
    group.add_argument("--dev-only", action="store_true", help="leave the test sets alone, as tuning by hand should")


def _add_running(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--work", type=Path, metavar="DIR", help="the folder for all that is made (default: work)")
    group.add_argument(
        "--name", metavar="NAME", help="the folder for these models and their report (default: the backbone)"
    )
    group.add_argument("--until", choices=STAGES, help="stop after this stage (default: compare)")
    group.add_argument("--dry-run", action="store_true", help="print the plain commands as a script, and run nothing")
    group.add_argument(
        "--devices",
        metavar="LIST",
        help="cpu, or GPU numbers such as 0,1, which the jobs divide (default: one GPU for each job)",
    )
    group.add_argument(
        "--jobs",
        type=at_least(1),
        metavar="N",
        help="run up to N independent steps at once, on separate GPUs or cores (default: 1)",
    )
    group.add_argument(
        "--threads", type=at_least(1), metavar="N", help="the CPU threads of each job (default: its share of the cores)"
    )
    group.add_argument(
        "--slurm",
        action="append",
        nargs="?",
        const="",
        metavar="KEY=VALUE",
        help="submit the steps to Slurm, with an option of sbatch such as partition=gpu or gpus_per_node=1; repeatable",
    )
    group.add_argument("--no-wait", action="store_true", help="return as soon as Slurm has the jobs")
    group.add_argument(
        "--shards",
        type=at_least(1),
        metavar="N",
        help="divide each layer's parsing among N jobs (default: 4 with --slurm, else 1)",
    )


def run(args: argparse.Namespace) -> None:
    from fairseq_syntax.experiment.run import run_experiment  # late, so that --help needs no torch

    run_experiment(options_from(args, ExperimentOptions))
