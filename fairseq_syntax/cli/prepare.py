"""Binarize a corpus as fairseq-preprocess does, with layers of syntax beside it."""

import argparse
from pathlib import Path

from fairseq.options import add_preprocess_args

from fairseq_syntax.cli.arguments import add_cpu, add_pruning, add_subwords, add_tag_pattern, add_tokenizer
from fairseq_syntax.common.flags import at_least, options_from
from fairseq_syntax.syntax.data_bin.prepare import PrepareOptions, prepare
from fairseq_syntax.syntax.trees.controls import CONTROLS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--layers",
        type=lambda text: text.split(","),
        metavar="LAYER,...",
        help="make these layers, from states, dependency, constituency and forest; KIND:NAME keeps a second layer "
        "of one kind, and words stores no syntax (default: all that the given parsers can make)",
    )
    parser.add_argument(
        "--dependency-parser",
        type=Path,
        metavar="PARSER",
        help="make states and dependency trees with this parser: a folder from train-parser, spacy:NAME, "
        "stanza:LANGUAGE or hf:NAME; without a parser, the trees are read from PREFIX.LANG.conllu",
    )
    parser.add_argument(
        "--constituency-parser",
        type=Path,
        metavar="PARSER",
        help="make constituency trees and forests with this parser: a folder from train-parser, or stanza:LANGUAGE "
        "for trees alone; without a parser, they are read from PREFIX.LANG.ptb or PREFIX.LANG.forest",
    )
    parser.add_argument(
        "--control",
        choices=CONTROLS,
        help="replace the trees and forests by stand-ins of the same size that hold no syntax; surface is the "
        "control of tree targets",
    )
    parser.add_argument(
        "--train-only", action="store_true", help="make the layers for the training text alone, as tree targets allow"
    )
    parser.add_argument(
        "--like",
        type=Path,
        metavar="BIN",
        help="take the dictionaries, parsers and options from this data-bin, or the dictionaries and the tokenizer "
        "from the pretrained model hf:NAME_OR_FOLDER, which takes raw text",
    )
    parser.add_argument(
        "--num-shards",
        type=at_least(1),
        metavar="N",
        help="share the parsing among N runs, each with its --shard-id; afterwards, run without both flags to merge",
    )
    parser.add_argument(
        "--shard-id", type=at_least(0), metavar="K", help="parse part K of the --num-shards parts, counting from 0"
    )
    parser.add_argument(
        "--parser-precision",
        choices=("fp32", "bf16"),
        default=PrepareOptions.parser_precision,
        help="run a parser's pretrained encoder in this type; bf16 is faster on hardware that has it, and its rounding "
        f"can change a tree (default: {PrepareOptions.parser_precision})",
    )
    add_subwords(parser, default=None)
    add_tag_pattern(parser)
    add_tokenizer(parser)
    add_pruning(parser)
    add_cpu(parser)
    add_preprocess_args(parser)


def run(args: argparse.Namespace) -> None:
    for line in prepare(options_from(args, PrepareOptions)):
        print(line)
