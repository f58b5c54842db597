"""Binarize a corpus as fairseq-preprocess does, with layers of syntax beside it."""

import argparse
from pathlib import Path

from fairseq.options import add_preprocess_args

from fairseq_syntax.cli.arguments import (
    add_cpu,
    add_pruning,
    add_subwords,
    add_tag_pattern,
    add_tokenizer,
    at_least,
    options_from,
)
from fairseq_syntax.data.prepare import PrepareOptions, prepare
from fairseq_syntax.syntax.controls import CONTROLS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--layers",
        type=lambda text: text.split(","),
        metavar="LAYER,...",
        help="states, dependency, constituency, forest, each optionally as KIND:NAME, or words for none "
        "(default: all that the given parsers can make)",
    )
    parser.add_argument(
        "--dependency-parser",
        type=Path,
        metavar="PARSER",
        help="a folder from train-parser, spacy:NAME, stanza:LANGUAGE or hf:NAME; without one, trees come from "
        "PREFIX.LANG.conllu",
    )
    parser.add_argument(
        "--constituency-parser",
        type=Path,
        metavar="PARSER",
        help="a folder from train-parser or stanza:LANGUAGE; without one, trees come from PREFIX.LANG.ptb or .forest",
    )
    parser.add_argument("--control", choices=CONTROLS, help="store stand-ins of the same size that hold no syntax")
    parser.add_argument("--like", type=Path, metavar="BIN", help="take dictionaries, parsers and options from BIN")
    parser.add_argument(
        "--num-shards", type=at_least(1), metavar="N", help="only parse, in N runs; then run without it"
    )
    parser.add_argument("--shard-id", type=at_least(0), metavar="K", help="which of those runs this is, from 0")
    add_subwords(parser, default=None)
    add_tag_pattern(parser)
    add_tokenizer(parser)
    add_pruning(parser)
    add_cpu(parser)
    add_preprocess_args(parser)


def run(args: argparse.Namespace) -> None:
    for line in prepare(options_from(args, PrepareOptions)):
        print(line)
