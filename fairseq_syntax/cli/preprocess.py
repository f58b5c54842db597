"""Fetch or read a corpus or a treebank, and write it tokenized, cleaned and cut into subwords."""

import argparse
import logging
from dataclasses import fields
from pathlib import Path

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import UTF_8, find_file
from fairseq_syntax.common.flags import add_flags, flag_name, options_from
from fairseq_syntax.common.storage import new_folder
from fairseq_syntax.corpus.build import Builder
from fairseq_syntax.corpus.cleaning.holding_out import missing_splits
from fairseq_syntax.corpus.corpus import Corpus, with_codes
from fairseq_syntax.corpus.download import fetch
from fairseq_syntax.corpus.inputs import Text, read_corpus, read_more
from fairseq_syntax.corpus.known import CORPORA, ldc
from fairseq_syntax.corpus.layout import write_lines
from fairseq_syntax.corpus.options import PreprocessOptions
from fairseq_syntax.corpus.text.languages import base_language
from fairseq_syntax.corpus.treatment import choose_treatment
from fairseq_syntax.corpus.treatment_options import FOR_A_CORPUS
from fairseq_syntax.syntax.aligning.carrying import CarriedAnnotations
from fairseq_syntax.syntax.treebanks import TREEBANKS
from fairseq_syntax.syntax.treebanks.treebank import Treebank

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = "\n".join(f"  {name:13}{source.about}" for name, source in (CORPORA | TREEBANKS).items())
    parser.epilog, parser.formatter_class = names, argparse.RawDescriptionHelpFormatter
    add_flags(parser, PreprocessOptions, name={"choices": CORPORA | TREEBANKS})


def run(args: argparse.Namespace) -> None:
    options = options_from(args, PreprocessOptions)
    report = _write_treebank(TREEBANKS[options.name], options) if options.name in TREEBANKS else _write_corpus(options)
    print(*report, sep="\n")


def _write_treebank(treebank: Treebank, options: PreprocessOptions) -> list[str]:
    for option in fields(options):
        if option.metadata["group"] == FOR_A_CORPUS and getattr(options, option.name) not in (option.default, []):
            names = "/".join(option.metadata["names"]) or flag_name(option.name)
            logger.warning("%s has no effect, since %s is a treebank", names, options.name)
    files = treebank.read(_folder(treebank, options))
    with new_folder(options.out) as out:
        for name, lines in files.items():
            write_lines(out / name, lines)
    return [str(options.out / name) for name in files]


def _write_corpus(options: PreprocessOptions) -> list[str]:
    corpus, languages = CORPORA[options.name], (options.source_lang, options.target_lang)
    treatment = choose_treatment(corpus, options)
    encoding = options.encoding or UTF_8
    more = [read_more(given, languages, encoding) for given in options.more_data]
    if corpus.read is None:
        if options.local is None:
            raise InputError("name your corpus with --local FILE_OR_FOLDER, or in an experiment with --data.")
        texts = read_corpus(options.local, languages, encoding)
    else:
        texts = _read_known(corpus, _folder(corpus, options), options)
    with new_folder(options.out) as out:
        return Builder(corpus, treatment, options, out, CarriedAnnotations).build(texts, more)


def _read_known(corpus: Corpus, folder: Path, options: PreprocessOptions) -> dict[str, Text]:
    """Read a known corpus in its owner's layout, or in the plain one."""
    source, languages = base_language(options.source_lang), (options.source_lang, options.target_lang)
    if corpus.read is None or any(find_file(folder / f"valid.{code}") for code in (source, options.source_lang)):
        texts = read_corpus(folder, languages, options.encoding or UTF_8)
        if missing_splits(texts):  # sets of our own would pass for the published ones
            raise InputError(f"{folder / f'test.{source}'}: no such file. A copy of {options.name} needs its test set.")
        return texts
    if options.encoding and corpus is not ldc.CORPUS:
        logger.warning("--encoding has no effect on %s, whose owner ships it as UTF-8", options.name)
    splits = ldc.read(folder, options.encoding) if corpus is ldc.CORPUS else corpus.read(folder)
    return {
        split: Text(options.name, with_codes(rows, languages), folder / f"{split}.{source}")
        for split, rows in splits.items()
    }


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
