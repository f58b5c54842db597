"""Fetch or read a corpus or a treebank, and write it tokenized, cleaned and cut into subwords."""

import argparse
import logging
from dataclasses import fields
from pathlib import Path

from fairseq_syntax.errors import InputError
from fairseq_syntax.flags import add_flags, flag_name, options_from
from fairseq_syntax.preprocess.build import Builder
from fairseq_syntax.preprocess.cleaning import Cleaning
from fairseq_syntax.preprocess.corpora import CORPORA, ldc
from fairseq_syntax.preprocess.corpus import Corpus, Splits, has_plain_layout, read_plain
from fairseq_syntax.preprocess.download import fetch
from fairseq_syntax.preprocess.layout import write_lines
from fairseq_syntax.preprocess.options import PreprocessOptions
from fairseq_syntax.preprocess.treatment import choose_treatment
from fairseq_syntax.preprocess.treatment_options import FOR_A_CORPUS
from fairseq_syntax.preprocess.treebanks import TREEBANKS
from fairseq_syntax.preprocess.treebanks.treebank import Treebank
from fairseq_syntax.storage import new_folder

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = "\n".join(f"  {name:13}{source.about}" for name, source in (CORPORA | TREEBANKS).items())
    parser.epilog, parser.formatter_class = names, argparse.RawDescriptionHelpFormatter
    add_flags(parser, PreprocessOptions)


def run(args: argparse.Namespace) -> None:
    options = options_from(args, PreprocessOptions)
    report = _write_treebank(TREEBANKS[options.name], options) if options.name in TREEBANKS else _write_corpus(options)
    print(*report, sep="\n")


def _write_treebank(treebank: Treebank, options: PreprocessOptions) -> list[str]:
    for option in fields(options):
        if option.metadata["group"] == FOR_A_CORPUS and getattr(options, option.name) != option.default:
            names = "/".join(option.metadata["names"]) or flag_name(option.name)
            logger.warning("%s has no effect, since %s is a treebank", names, options.name)
    files = treebank.read(_folder(treebank, options))
    with new_folder(options.out) as out:
        for name, lines in files.items():
            write_lines(out / name, lines)
    return [str(options.out / name) for name in files]


def _write_corpus(options: PreprocessOptions) -> list[str]:
    corpus = CORPORA[options.name]
    treatment = choose_treatment(corpus, options)
    folder = _folder(corpus, options)
    splits = _read_corpus(corpus, folder, options)
    tokenized, cleaning = corpus.tokenized or options.tokenized, Cleaning(options.max_length, options.max_ratio)
    with new_folder(options.out) as out:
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
            options.sample,
        ).build(splits)


def _read_corpus(corpus: Corpus, folder: Path, options: PreprocessOptions) -> Splits:
    is_plain = has_plain_layout(folder, options.source_lang)
    if corpus is ldc.CORPUS and not is_plain:
        return ldc.read(folder, options.utf_8)
    if options.utf_8:
        logger.warning("--utf-8 has no effect, since all text but that in the LDC's own layouts is read as UTF-8")
    if corpus.read is None or is_plain:
        return read_plain(folder, (options.source_lang, options.target_lang))
    return corpus.read(folder)


def _folder(source: Corpus | Treebank, options: PreprocessOptions) -> Path:
    if options.local:
        if not options.local.is_dir():
            raise InputError(f"{options.local}: no such folder. Name the one with {source.about}.")
        return options.local.absolute()
    if source.url is None:
        flag = "--data DIR" if isinstance(source, Corpus) else f"--treebanks {options.name}=DIR"
        raise InputError(
            f"{options.name} cannot be downloaded. Name the folder with {source.about}: "
            f"with --local, or in an experiment with {flag}."
        )
    return fetch(source.url, source.checksums, options.downloads / options.name, source.mirrors).absolute()
