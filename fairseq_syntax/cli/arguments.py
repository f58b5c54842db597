"""Arguments that several subcommands take."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_syntax.common.flags import at_least
from fairseq_syntax.common.storage import replace_file
from fairseq_syntax.corpus.text.words import SUBWORD_SCHEMES
from fairseq_syntax.syntax.parsers import tokenizing
from fairseq_syntax.syntax.trees.pruning import FOREST_MARGIN, MAX_SYMBOLS

if TYPE_CHECKING:
    from fairseq_syntax.evaluation.report.tables import Table


def add_cpu(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cpu", action="store_true", help="use the CPU even if there is a GPU")


def add_subwords(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument(
        "--subwords",
        choices=SUBWORD_SCHEMES,
        default=default,
        help="say how the text marks the subwords that join into words "
        + (f"(default: {default})" if default else "(default: as a text.json beside the text says, or else bpe)"),
    )


def add_tag_pattern(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tag-pattern",
        type=_regular_expression,
        metavar="REGEX",
        help="a token at the start of a line that matches this is a tag, and is not parsed. Give '' if the text has "
        "no tags. By default, they are those of a text.json beside the text, or look "
        "like `>>fr<<`, `<BT>`, `<2en>` or `__fr__`",
    )


def add_tokenizer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tokenizer",
        choices=tokenizing.CHOICES,
        default=tokenizing.AUTO,
        help="cut untokenized text into the parser's words with this tokenizer. `parser` means the one that comes with "
        "a spaCy or Stanza parser. The default, `auto`, chooses one if the text has raw lines or looks untokenized",
    )


def _regular_expression(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"is no regular expression ({error})") from None


def add_pruning(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--forest-margin",
        type=at_least(0, float),
        metavar="NATS",
        help="keep a hyperedge if the best tree through it scores within this margin of the best tree of all "
        f"(default with a parser: {FOREST_MARGIN})",
    )
    parser.add_argument(
        "--max-symbols",
        type=at_least(1),
        metavar="N",
        help=f"tighten a sentence's margin until its forest has at most this many symbols (default: {MAX_SYMBOLS})",
    )


def add_table_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write the tables to this file as Markdown")
    parser.add_argument("--latex", type=Path, metavar="FILE", help="write the tables to this file as LaTeX")


def write_tables(args: argparse.Namespace, tables: "list[Table]") -> None:
    """Write the files that the flags of `add_table_files` name."""
    from fairseq_syntax.evaluation.report.formats import as_latex, as_markdown  # late, so that --help answers at once

    for path, formatted in ((args.markdown, as_markdown), (args.latex, as_latex)):
        if path:
            replace_file(path, formatted(tables))


def add_user_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--user-dir", type=_imported, metavar="DIR", help="import this package, which registers a method of your own"
    )


def _imported(folder: str) -> str:
    from fairseq import utils  # late, because only some commands need torch

    if not Path(folder).exists() and folder != "fairseq_syntax":
        raise argparse.ArgumentTypeError(f"{folder}: no such folder")
    utils.import_user_module(argparse.Namespace(user_dir=folder))
    return folder
