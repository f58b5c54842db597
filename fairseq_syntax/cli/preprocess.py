"""Fetch or read a corpus or a treebank, and write it tokenized, cleaned and cut into subwords."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fairseq_syntax.cli.arguments import at_least
from fairseq_syntax.errors import InputError
from fairseq_syntax.preprocess.build import Builder
from fairseq_syntax.preprocess.cleaning import Cleaning
from fairseq_syntax.preprocess.corpora import CORPORA, ldc
from fairseq_syntax.preprocess.corpus import Corpus, has_plain_layout, read_plain
from fairseq_syntax.preprocess.download import fetch
from fairseq_syntax.preprocess.layout import write_lines
from fairseq_syntax.preprocess.treebanks import TREEBANKS
from fairseq_syntax.preprocess.treebanks.treebank import Treebank
from fairseq_syntax.storage import new_folder
from fairseq_syntax.text.pipeline import Pipeline
from fairseq_syntax.text.tokenizers import TOKENIZERS, usual_tokenizer

SIDES = ("source", "target")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = "\n".join(f"  {name:9}{source.about}" for name, source in (CORPORA | TREEBANKS).items())
    parser.epilog, parser.formatter_class = names, argparse.RawDescriptionHelpFormatter
    parser.add_argument("name", choices=CORPORA | TREEBANKS, help="a corpus or a treebank")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--local", type=Path, metavar="DIR", help="your copy; public data is fetched without it")
    parser.add_argument("--downloads", type=Path, default=Path("downloads"), metavar="DIR", help="where that goes")
    corpus = parser.add_argument_group("for a corpus")
    for side in SIDES:
        corpus.add_argument(f"-{side[0]}", f"--{side}-lang", metavar="LANG", help="such as en")
        corpus.add_argument(f"--{side}-tokenizer", choices=TOKENIZERS, help="default: the corpus's, or the language's")
        corpus.add_argument(f"--{side}-merges", type=at_least(0), default=0, metavar="N", help="of BPE (default: none)")
    corpus.add_argument("--tokenized", action="store_true", help="the text is tokenized already")
    corpus.add_argument("--lowercase", action="store_true", help="both sides")
    corpus.add_argument("--simplify", action="store_true", help="write Chinese in the simplified script")
    corpus.add_argument(
        "--max-length", type=at_least(1), default=Cleaning.max_length, metavar="WORDS", help="of a training pair"
    )
    corpus.add_argument(
        "--max-ratio", type=at_least(1, float), default=Cleaning.max_ratio, metavar="R", help="of its two lengths"
    )
    corpus.add_argument("--utf-8", action="store_true", help="your copy of ldc is converted to UTF-8")


def run(args: argparse.Namespace) -> None:
    if args.name in TREEBANKS:
        files = TREEBANKS[args.name].read(_folder(TREEBANKS[args.name], args))
        with new_folder(args.out) as out:
            for name, lines in files.items():
                write_lines(out / name, lines)
        print(*(args.out / name for name in files), sep="\n")
        return
    corpus = CORPORA[args.name]
    source, target = _pipelines(corpus, args)
    folder = _folder(corpus, args)
    if corpus.read is None or has_plain_layout(folder, source.language):
        splits = read_plain(folder, (source.language, target.language))
    else:
        splits = ldc.read(folder, args.utf_8) if corpus is ldc.CORPUS else corpus.read(folder)
    cleaning, merges = Cleaning(args.max_length, args.max_ratio), (args.source_merges, args.target_merges)
    with new_folder(args.out) as out:
        report = Builder(source, target, corpus.tokenized or args.tokenized, cleaning, merges, folder, out).build(
            splits
        )
    print(*report, sep="\n")


def _folder(source: Corpus | Treebank, args: argparse.Namespace) -> Path:
    if args.local:
        if not args.local.is_dir():
            raise InputError(f"{args.local}: no such folder. Name the one with {source.about}.")
        return args.local.absolute()
    if source.url is None:
        flag = "--data DIR" if isinstance(source, Corpus) else f"--treebanks {args.name}=DIR"
        raise InputError(
            f"{args.name} cannot be downloaded. Name the folder with {source.about}: "
            f"with --local, or in a recipe with {flag}."
        )
    return fetch(source.url, source.checksums, args.downloads / args.name).absolute()


def _pipelines(corpus: Corpus, args: argparse.Namespace) -> Iterator[Pipeline]:
    languages, known = [args.source_lang, args.target_lang], {side.language: side for side in corpus.pipelines}
    if not all(languages) or languages[0] == languages[1]:
        raise InputError("give two different languages with --source-lang and --target-lang (-s and -t).")
    if known and set(languages) != set(known):
        raise InputError(f"{args.name} is in {' and '.join(known)}, not {' and '.join(languages)}.")
    for side, language in zip(SIDES, languages, strict=True):
        usual = known.get(language) or Pipeline(language, "none" if args.tokenized else usual_tokenizer(language))
        yield replace(
            usual,
            tokenizer=getattr(args, f"{side}_tokenizer") or usual.tokenizer,
            lowercase=usual.lowercase or args.lowercase,
            simplify=usual.simplify or (args.simplify and language == "zh"),
        )
