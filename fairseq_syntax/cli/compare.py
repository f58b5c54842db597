"""Score systems, and say which of their differences are more than noise."""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fairseq_syntax.cli.arguments import add_subwords, add_table_files
from fairseq_syntax.cli.text_options import add_text_options
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.files import exists, split_names
from fairseq_syntax.common.flags import at_least, options_from
from fairseq_syntax.common.storage import replace_file
from fairseq_syntax.evaluation.inputs.options import DEFAULT_METRICS, EXAMPLES, METRICS, CompareOptions
from fairseq_syntax.evaluation.inputs.texts import lines_of
from fairseq_syntax.evaluation.report.overwriting import check_destinations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "systems",
        nargs="+",
        metavar="[NAME=]FILE[,FILE]",
        help="give each system's translations, with one file for each seed. The first system is the baseline",
    )
    parser.add_argument("--source", type=Path, required=True, metavar="FILE", help="the text that was translated")
    parser.add_argument(
        "--reference",
        dest="references",
        type=_paths,
        action="extend",
        required=True,
        metavar="FILE",
        help="a reference translation. Repeat the flag for several",
    )
    parser.add_argument(
        "--against",
        type=_pair,
        action="append",
        default=[],
        metavar="SYSTEM=OTHER",
        help="also test the difference between these two systems; repeatable",
    )
    _add_scoring(parser)
    _add_background(parser)
    _add_breakdowns(parser)
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a page with plots, trees and heat maps")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure to this file as JSON")
    add_table_files(parser)


def _add_scoring(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--metrics",
        type=_metrics,
        default=list(DEFAULT_METRICS),
        metavar="A,B",
        help=f"choose from {', '.join(METRICS)}. BLEU is always computed (default: {','.join(DEFAULT_METRICS)})",
    )
    tokens = parser.add_mutually_exclusive_group()
    tokens.add_argument(
        "--tokenize",
        metavar="NAME",
        help="cut the text into words with this tokenizer of sacreBLEU, such as none, intl, zh or char. By default, "
        "Chinese gets zh, other scripts without spaces get char, and the rest 13a",
    )
    tokens.add_argument("--multi-bleu", action="store_true", help="compute BLEU as `multi-bleu.perl -lc` does")
    parser.add_argument("--lowercase", action="store_true", help="ignore case")
    add_text_options(parser)
    add_subwords(parser, default=None)
    parser.add_argument(
        "--sentence-scores",
        type=_metric_files,
        action="append",
        default=[],
        metavar="METRIC:SYSTEM=FILE[,FILE]",
        help="also test the scores that another tool gave to each sentence. A file has one number on each line, or is "
        "what comet-score printed. Repeat the flag for every system, with one file for each seed",
    )
    parser.add_argument(
        "--smaller-is-better",
        action="append",
        default=[],
        metavar="METRIC",
        help="say that the sentence scores of this metric fall as translations improve",
    )


def _add_background(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reliance",
        type=_pair,
        action="append",
        default=[],
        metavar="SYSTEM=FILE[,FILE]",
        help="report what this system loses with control syntax in place of the real one. The files are what "
        "the same models translated with it, one for each seed; repeatable",
    )
    parser.add_argument(
        "--details",
        type=Path,
        metavar="FILE",
        help="show each system's parameters, settings, trials, training time and parser, and the corpus's counts, "
        "from this JSON file",
    )
    parser.add_argument(
        "--training-source",
        type=Path,
        metavar="FILE",
        help="count the source sentences that also occur in this training text",
    )
    parser.add_argument(
        "--parser-score",
        dest="parser_scores",
        type=_score,
        action="append",
        default=[],
        metavar="SYSTEM=LAS",
        help="plot this system's BLEU against this score of its parser; repeatable",
    )


def _add_breakdowns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--length-edges",
        type=_edges,
        default=(),
        metavar="10,20",
        help="end the groups of sentences at these lengths. By default there are five groups of about equal size",
    )
    parser.add_argument(
        "--examples",
        type=at_least(0),
        default=EXAMPLES,
        metavar="N",
        help=f"show this many of the sentences on which the systems differ most (default: {EXAMPLES})",
    )
    trees = parser.add_mutually_exclusive_group()
    trees.add_argument(
        "--annotation",
        type=Path,
        metavar="FILE",
        help="read the source's trees from this file, to show them and to group the sentences by them",
    )
    trees.add_argument(
        "--data-bin",
        type=Path,
        metavar="BIN",
        help="take the source's trees from the layers of this data-bin, or from its dependency parser",
    )
    parser.add_argument("--split", default="test", help="the split of --data-bin that is the source (default: test)")
    parser.add_argument(
        "--syntax-layer",
        dest="syntax_layers",
        action="append",
        default=[],
        metavar="LAYER",
        help="read this layer of --data-bin; repeatable. `words` leaves the trees to its parser. "
        "By default, one layer of real trees of each kind is read",
    )


def run(args: argparse.Namespace) -> None:
    from fairseq_syntax.evaluation.compare import evaluate  # late, so that --help answers at once

    options = options_from(argparse.Namespace(**option_values(args)), CompareOptions)
    destinations = (args.html, args.json, args.markdown, args.latex)
    check_destinations(destinations, options.input_files())
    result = evaluate(options, list(lines_of(args.source)))
    formats = (result.as_html, result.as_json, result.as_markdown, result.as_latex)
    for path, formatted in zip(destinations, formats, strict=True):
        if path:
            replace_file(path, formatted())
    print(result.as_text(), end="")


def option_values(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments in the form that `CompareOptions` has them in."""
    conversions: dict[str, Callable[[Any], Any]] = {
        "systems": _named,
        "parser_scores": dict,
        "reliance": lambda pairs: _by_system(pairs, "--reliance"),
        "sentence_scores": _by_metric,
    }
    return {name: conversions[name](value) if name in conversions else value for name, value in vars(args).items()}


def _by_metric(given: list[tuple[str, tuple[str, str]]]) -> dict[str, dict[str, list[Path]]]:
    return {
        metric: _by_system([pair for name, pair in given if name == metric], "--sentence-scores") for metric, _ in given
    }


def _by_system(pairs: list[tuple[str, str]], flag: str) -> dict[str, list[Path]]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InputError(f'{flag} names "{name}" twice. Give the files of its seeds as {name}=FILE,FILE.')
    return {name: _paths(files) for name, files in pairs}


def _named(arguments: list[str]) -> dict[str, list[Path]]:
    """A system without a name goes by its first file's, or by its whole path if that is needed to tell it apart."""
    given = [("", text) if "=" not in text or exists(text) else text.split("=", 1) for text in arguments]
    files = [_paths(text) for _, text in given]
    short = Counter(paths[0].name for paths in files)
    systems: dict[str, list[Path]] = {}
    for (name, _), paths in zip(given, files, strict=True):
        if name in systems:
            raise InputError(f'two systems are named "{name}". Give the seeds of one as {name}=FILE,FILE.')
        name = name or (paths[0].name if short[paths[0].name] == 1 else str(paths[0]))
        systems[f"{name} ({len(systems) + 1})" if name in systems else name] = paths
    return systems


def _paths(text: str) -> list[Path]:
    """Split a list of files at its commas or, as fairseq does, at its colons."""
    return split_names(text, ",:") or [Path(text)]


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError("needs two parts with = between them")
    return name, value


def _metric_files(text: str) -> tuple[str, tuple[str, str]]:
    metric, _, rest = text.partition(":")
    if not metric or "=" in metric or "=" not in rest:
        raise argparse.ArgumentTypeError("needs a metric, a system and its files, as in COMET:sawr=scores.txt")
    return metric, _pair(rest)


def _score(text: str) -> tuple[str, float]:
    return _pair(text)[0], at_least(0, float)(_pair(text)[1])


def _metrics(text: str) -> list[str]:
    return text.lower().split(",")


def _edges(text: str) -> list[int]:
    return [int(edge) for edge in text.split(",")]
