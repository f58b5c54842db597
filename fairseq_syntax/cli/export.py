"""Write a model or an ensemble, with all that it needs, to one folder that translates anywhere."""

import argparse
from pathlib import Path

from fairseq_syntax.cli.arguments import add_user_dir
from fairseq_syntax.common.flags import options_from
from fairseq_syntax.corpus.text.tokenizers import TOKENIZERS
from fairseq_syntax.export.exporting import OWN, WRITERS, ExportOptions, export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_bin", type=Path, metavar="BIN", help="name the data-bin that the models were trained on")
    parser.add_argument(
        "--path", required=True, metavar="A.pt[:B.pt]", help="export these checkpoints. Several make an ensemble"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="write to this new or empty folder")
    parser.add_argument(
        "--format",
        choices=(OWN, *WRITERS),
        default=OWN,
        help=f"write the model for this library; only {OWN} runs a model that reads syntax (default: {OWN})",
    )
    parser.add_argument(
        "--base-model",
        type=Path,
        metavar="hf:NAME",
        help="with --format transformers, find the pretrained model that training started from here, if it has moved",
    )
    parser.add_argument(
        "--text",
        type=Path,
        metavar="FILE",
        help="treat new text as this text.json of preprocess says (default: the one in BIN, if there is one)",
    )
    for side in ("source", "target"):
        parser.add_argument(
            f"--{side}-tokenizer",
            choices=TOKENIZERS,
            help=f"use this tokenizer for the {side}, whatever text.json says",
        )
    parser.add_argument("--lowercase", action="store_true", help="lowercase the input before it is translated")
    subwords = parser.add_mutually_exclusive_group()
    subwords.add_argument(
        "--bpe-codes", type=Path, metavar="FILE", help="cut the input with these codes of subword-nmt or fastBPE"
    )
    subwords.add_argument(
        "--sentencepiece-model", type=Path, metavar="FILE", help="cut the input with this SentencePiece model"
    )
    parser.add_argument("--average", action="store_true", help="make one model from the mean of the checkpoints")
    parser.add_argument(
        "--lenpen",
        type=float,
        metavar="X",
        help="make this the model's length penalty (default: the one that was chosen for the checkpoint, or else 1)",
    )
    parser.add_argument("--quantize", choices=["int8"], help="store a byte for each weight, and decode faster on a CPU")
    add_user_dir(parser)


def run(args: argparse.Namespace) -> None:
    print(export(options_from(args, ExportOptions)))
