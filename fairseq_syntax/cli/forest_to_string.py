"""Train or run the statistical forest-to-string system of Mi et al. 2008, with a Travatar that you have installed."""

import argparse
from pathlib import Path

import sacrebleu

from fairseq_syntax.cli.text_options import add_text_options
from fairseq_syntax.common.flags import at_least, options_from
from fairseq_syntax.evaluation.inputs.plain_text import load_sides, plain_line
from fairseq_syntax.experiment.forest_to_string.model import translate
from fairseq_syntax.experiment.forest_to_string.training import ForestToStringOptions, train

SUMMARIES = {
    "train": "Align the words, extract rules, train a language model, and tune on the valid split.",
    "translate": "Print the translation of each sentence of a split.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION", help="what to do")
    training, translating = (actions.add_parser(name, help=text, description=text) for name, text in SUMMARIES.items())
    for action in (training, translating):
        action.add_argument("data_bin", type=Path, metavar="BIN", help="a data-bin that has the source's forests")
        action.add_argument(
            "--threads", type=at_least(1), default=1, metavar="N", help="run Travatar on this many threads (default: 1)"
        )
    _add_training_arguments(training)
    translating.add_argument("--model", type=Path, required=True, metavar="DIR", help="the folder that train wrote")
    translating.add_argument("--split", default="test", help="the split of BIN to translate (default: test)")
    add_text_options(translating)


def _add_training_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--syntax-layer", default="forest", help="read this forest or constituency layer (default: forest)"
    )
    parser.add_argument(
        "--target", type=Path, required=True, metavar="FILE", help="the training target that BIN was prepared from"
    )
    parser.add_argument(
        "--dev-reference",
        dest="dev_references",
        type=Path,
        action="append",
        required=True,
        metavar="FILE",
        help="a translation of the valid split to tune on; repeat it for several references",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="write the model here; an unfinished one is resumed"
    )
    parser.add_argument(
        "--tokenize",
        choices=sacrebleu.BLEU.TOKENIZERS,
        help="tune for BLEU with this tokenizer of sacreBLEU (default: 13a, or char for references without spaces)",
    )
    parser.add_argument(
        "--tuning-rounds",
        type=at_least(1),
        default=20,
        metavar="N",
        help="decode the valid split at most this often (default: 20)",
    )
    parser.add_argument(
        "--seed", type=at_least(0), default=1, metavar="N", help="the seed of the aligner and the tuning (default: 1)"
    )


def run(args: argparse.Namespace) -> None:
    if args.action == "train":
        print(f"{args.out}: dev BLEU {train(options_from(args, ForestToStringOptions)).dev_bleu:.2f}")
    else:
        target = load_sides(args.text, args.target_lang).target if args.text else None
        for line in translate(args.data_bin, args.model, args.split, args.threads):
            print(plain_line(line, target, is_joined=True) if target else line)
