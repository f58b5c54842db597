"""Train a parser on treebanks, or convert one that supar trained."""

import argparse
from pathlib import Path

from fairseq_syntax.cli.arguments import add_cpu
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.flags import at_least, options_from
from fairseq_syntax.syntax.parsers.config import SIZES
from fairseq_syntax.syntax.parsers.saved_parser import PARSERS, check_gives
from fairseq_syntax.syntax.parsers.saved_scores import save_scores
from fairseq_syntax.syntax.parsers.supar_checkpoint import convert_supar_parser
from fairseq_syntax.syntax.parsers.training import (
    ParserTrainingOptions,
    format_scores,
    read_treebanks,
    save_copy,
    save_untrained_copy,
    train_parser,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=PARSERS, help="the kind of trees that the parser gives")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--train", type=Path, nargs="+", metavar="FILE", help="the treebanks to learn, plain or gzipped"
    )
    source.add_argument("--from-supar", metavar="FILE_OR_NAME", help="convert this supar parser instead of training")
    source.add_argument(
        "--copy-of",
        type=Path,
        metavar="PARSER",
        help="store a copy of this parser, such as spacy:NAME, instead of training",
    )
    source.add_argument(
        "--untrained-like",
        type=Path,
        metavar="PARSER",
        help="store a copy of this parser with new random weights. If it was built on a pretrained model, "
        "name that with --encoder, and the copy keeps its pretraining",
    )
    parser.add_argument("--trust-pickle", action="store_true", help="let --from-supar run the code in its pickle")
    parser.add_argument(
        "--dev", type=Path, nargs="+", default=[], metavar="FILE", help="the treebanks that choose the epoch to keep"
    )
    parser.add_argument(
        "--test", type=Path, nargs="+", default=[], metavar="FILE", help="treebanks to score once, at the end"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to store the parser in")
    parser.add_argument(
        "--size", choices=SIZES, default="small", help="the size of the network, and the length of its training"
    )
    parser.add_argument(
        "--encoder", metavar="NAME_OR_FOLDER", help="fine-tune this Hugging Face model instead of a network of --size"
    )
    parser.add_argument(
        "--epochs", type=at_least(0), metavar="N", help="train for N epochs; 0 stores an untrained parser"
    )
    parser.add_argument("--limit", type=at_least(1), metavar="N", help="train on N random sentences of the treebanks")
    parser.add_argument(
        "--share",
        type=at_least(0.1, float),
        default=100,
        metavar="PERCENT",
        help="train on this random share of the treebanks",
    )
    parser.add_argument(
        "--lowercase", action="store_true", help="have the parser lowercase all that it reads, now and later"
    )
    parser.add_argument("--seed", type=int, default=1, help="the seed of the first weights and of the batches' order")
    add_cpu(parser)


def run(args: argparse.Namespace) -> None:
    if args.train and not args.dev:
        raise InputError("training needs --dev FILE, to choose the epoch to keep.")
    ignored = [f"--{name}" for name in ("epochs", "limit") if getattr(args, name) is not None]
    ignored += ["--encoder"] * bool(args.encoder and not args.untrained_like)
    ignored += ["--share"] * (args.share != 100) + ["--size"] * (args.size != "small")
    if ignored and not args.train:
        raise InputError(f"{ignored[0]} shapes a parser's training. Leave it out, or give --train.")
    held_out = {name: read_treebanks(args.kind, getattr(args, name)) for name in ("dev", "test")}
    if args.train:
        train = read_treebanks(args.kind, args.train)
        parser = train_parser(args.kind, train, held_out["dev"], args.out, options_from(args, ParserTrainingOptions))
    elif args.copy_of:
        parser = save_copy(args.kind, args.copy_of, args.out)
    elif args.untrained_like:
        parser = save_untrained_copy(args.kind, args.untrained_like, args.out, args.seed, args.encoder)
    else:
        parser = convert_supar_parser(args.from_supar, args.kind, args.out, args.trust_pickle, args.lowercase)
    scores = {}
    for name, trees in held_out.items():
        if trees:
            check_gives(parser, args.kind, str(args.out))
            scores[name] = parser.evaluate(trees)
    if scores:
        save_scores(args.out, scores)
    for name, measured in scores.items():
        print(name, format_scores(measured))
