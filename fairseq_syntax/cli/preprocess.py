"""Fetch or read a corpus or a treebank, and write it tokenized, cleaned and cut into subwords."""

import argparse
import logging
from pathlib import Path

from fairseq_syntax.cli.arguments import at_least
from fairseq_syntax.errors import InputError
from fairseq_syntax.preprocess.build import Builder
from fairseq_syntax.preprocess.cleaning import Cleaning
from fairseq_syntax.preprocess.corpora import CORPORA, ldc
from fairseq_syntax.preprocess.corpus import Corpus, Splits, has_plain_layout, read_plain
from fairseq_syntax.preprocess.download import fetch
from fairseq_syntax.preprocess.layout import write_lines
from fairseq_syntax.preprocess.treatment import SIDES, USUAL_PIECES, choose_treatment
from fairseq_syntax.preprocess.treebanks import TREEBANKS
from fairseq_syntax.preprocess.treebanks.treebank import Treebank
from fairseq_syntax.storage import new_folder
from fairseq_syntax.text.tokenizers import TOKENIZERS

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = "\n".join(f"  {name:13}{source.about}" for name, source in (CORPORA | TREEBANKS).items())
    parser.epilog, parser.formatter_class = names, argparse.RawDescriptionHelpFormatter
    parser.add_argument("name", choices=CORPORA | TREEBANKS, help="read this corpus or treebank")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="write to this new or empty folder")
    parser.add_argument(
        "--local",
        type=Path,
        metavar="DIR",
        help="read your own copy from this folder. Without it, public data is fetched",
    )
    parser.add_argument(
        "--downloads",
        type=Path,
        default=Path("downloads"),
        metavar="DIR",
        help="keep fetched files in this folder, which runs can share (default: downloads)",
    )
    _add_corpus_arguments(parser)


def _add_corpus_arguments(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    add = parser.add_argument_group("for a corpus").add_argument
    flags = []
    for side in SIDES:
        flags += [
            add(f"-{side[0]}", f"--{side}-lang", metavar="LANG", help=f"name the {side} language by a code such as en"),
            add(
                f"--{side}-tokenizer",
                choices=TOKENIZERS,
                help=f"cut the {side} into words with this tokenizer. The default is the corpus's or the language's, "
                "and none for raw text with SentencePiece",
            ),
            add(
                f"--{side}-merges",
                f"--{side}-vocabulary-size",
                type=at_least(0),
                default=0,
                metavar="N",
                help=f"learn this many BPE merges or SentencePiece pieces for the {side}. By default BPE keeps whole "
                f"words, and SentencePiece takes the other side's number, or else {USUAL_PIECES}",
            ),
            add(
                f"--{side}-subword-model",
                type=Path,
                metavar="FILE",
                help=f"cut the {side} with these BPE codes or this SentencePiece model, and learn none",
            ),
        ]
    return flags + [
        add("--subwords", choices=("bpe", "sentencepiece"), help="cut words into this kind of subwords (default: bpe)"),
        add(
            "--like",
            type=Path,
            metavar="TEXT.JSON",
            help="take the tokenizers, the case, the script and the subword models from an earlier text.json",
        ),
        add("--tokenized", action="store_true", help="take the text as tokenized already"),
        add("--lowercase", action="store_true", help="lowercase both sides"),
        add("--simplify", action="store_true", help="write Chinese in the simplified script"),
        add(
            "--max-length",
            type=at_least(1),
            default=Cleaning.max_length,
            metavar="WORDS",
            help=f"drop a training pair if a side has more words than this (default: {Cleaning.max_length})",
        ),
        add(
            "--max-ratio",
            type=at_least(1, float),
            default=Cleaning.max_ratio,
            metavar="R",
            help=f"drop a training pair if its lengths differ over R-fold (default: {Cleaning.max_ratio})",
        ),
        add(
            "--sample",
            type=at_least(1),
            metavar="N",
            help="keep a random N of the training pairs, the same ones in every run, and then clean those",
        ),
        add("--utf-8", action="store_true", help="read the LDC's releases as UTF-8, because you have converted them"),
    ]


def run(args: argparse.Namespace) -> None:
    report = _write_treebank(TREEBANKS[args.name], args) if args.name in TREEBANKS else _write_corpus(args)
    print(*report, sep="\n")


def _write_treebank(treebank: Treebank, args: argparse.Namespace) -> list[str]:
    for flag in _add_corpus_arguments(argparse.ArgumentParser()):
        if getattr(args, flag.dest, flag.default) != flag.default:
            logger.warning("%s has no effect, since %s is a treebank", "/".join(flag.option_strings), args.name)
    files = treebank.read(_folder(treebank, args))
    with new_folder(args.out) as out:
        for name, lines in files.items():
            write_lines(out / name, lines)
    return [str(args.out / name) for name in files]


def _write_corpus(args: argparse.Namespace) -> list[str]:
    corpus = CORPORA[args.name]
    treatment = choose_treatment(corpus, args)
    folder = _folder(corpus, args)
    splits = _read_corpus(corpus, folder, args)
    tokenized, cleaning = corpus.tokenized or args.tokenized, Cleaning(args.max_length, args.max_ratio)
    with new_folder(args.out) as out:
        return Builder(
            treatment.source,
            treatment.target,
            tokenized,
            cleaning,
            treatment.sizes,
            folder,
            out,
            treatment.subwords,
            corpus.tokenized_languages,
            args.sample,
        ).build(splits)


def _read_corpus(corpus: Corpus, folder: Path, args: argparse.Namespace) -> Splits:
    is_plain = has_plain_layout(folder, args.source_lang)
    if corpus is ldc.CORPUS and not is_plain:
        return ldc.read(folder, args.utf_8)
    if args.utf_8:
        logger.warning("--utf-8 has no effect, since all text but that in the LDC's own layouts is read as UTF-8")
    if corpus.read is None or is_plain:
        return read_plain(folder, (args.source_lang, args.target_lang))
    return corpus.read(folder)


def _folder(source: Corpus | Treebank, args: argparse.Namespace) -> Path:
    if args.local:
        if not args.local.is_dir():
            raise InputError(f"{args.local}: no such folder. Name the one with {source.about}.")
        return args.local.absolute()
    if source.url is None:
        flag = "--data DIR" if isinstance(source, Corpus) else f"--treebanks {args.name}=DIR"
        raise InputError(
            f"{args.name} cannot be downloaded. Name the folder with {source.about}: "
            f"with --local, or in an experiment with {flag}."
        )
    return fetch(source.url, source.checksums, args.downloads / args.name, source.mirrors).absolute()
