"""Score systems, and say which of their differences are more than noise."""

import argparse
import os
import re
from collections import Counter
from pathlib import Path

import sacrebleu

from fairseq_syntax.cli.arguments import add_subwords, add_table_files, at_least, options_from, write_tables
from fairseq_syntax.errors import InputError
from fairseq_syntax.evaluation.compare import EXAMPLES, CompareOptions, compare
from fairseq_syntax.evaluation.formats import as_terminal
from fairseq_syntax.evaluation.metrics import METRICS
from fairseq_syntax.evaluation.outputs import Output
from fairseq_syntax.evaluation.report import Report
from fairseq_syntax.evaluation.tables import report_tables
from fairseq_syntax.evaluation.trees import trees_from_data_bin, trees_from_file
from fairseq_syntax.syntax.files import read_rows
from fairseq_syntax.syntax.words import split_sentence


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("systems", nargs="+", metavar="[NAME=]FILE[,FILE]", help="the baseline first; a file per seed")
    parser.add_argument("--source", type=Path, required=True, metavar="FILE", help="the text that was translated")
    parser.add_argument(
        "--reference", dest="references", type=_paths, action="extend", required=True, metavar="FILE", help="repeatable"
    )
    parser.add_argument(
        "--against", type=_pair, action="append", default=[], metavar="SYSTEM=OTHER", help="also test this difference"
    )
    parser.add_argument(
        "--parser-score", type=_score, action="append", default=[], metavar="SYSTEM=LAS", help="plot BLEU against it"
    )
    parser.add_argument("--metrics", type=_metrics, default=list(METRICS), metavar="A,B", help="default: bleu,chrf,ter")
    tokens = parser.add_mutually_exclusive_group()
    tokens.add_argument("--tokenize", choices=sacrebleu.BLEU.TOKENIZERS, help="sacreBLEU's tokenizer (default: 13a)")
    tokens.add_argument("--multi-bleu", action="store_true", help="BLEU as `multi-bleu.perl -lc` computes it")
    parser.add_argument("--lowercase", action="store_true", help="ignore case")
    add_subwords(parser, default="bpe")
    parser.add_argument("--length-edges", type=_edges, default=(), metavar="10,20", help="default: five equal groups")
    parser.add_argument("--examples", type=at_least(0), default=EXAMPLES, metavar="N", help="sentences to show")
    trees = parser.add_mutually_exclusive_group()
    trees.add_argument("--annotation", type=Path, metavar="FILE", help="the source's trees, for --html")
    trees.add_argument("--data-bin", type=Path, metavar="BIN", help="or take them from its --split")
    parser.add_argument("--split", default="test", help="of --data-bin")
    parser.add_argument("--syntax-layer", metavar="LAYER", help="of --data-bin (default: the plainest trees)")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a page with plots and heat maps")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure")
    add_table_files(parser)


def run(args: argparse.Namespace) -> None:
    args.systems, args.parser_scores = _named(args.systems), dict(args.parser_score)
    inputs = [args.source, *args.references, *(path for paths in args.systems.values() for path in paths)]
    for path in filter(None, (args.html, args.json, args.markdown, args.latex)):
        if path.resolve() in map(Path.resolve, inputs):
            raise InputError(f"{path} is one of the inputs. Write the report to another file.")
    source = [line for _, line in read_rows(args.source)]
    report, outputs = compare(options_from(args, CompareOptions), source)
    if args.html:
        args.html.write_text(_page(report, outputs, source, args), encoding="utf-8")
    if args.json:
        args.json.write_text(report.as_json(), encoding="utf-8")
    write_tables(args, report_tables(report, with_examples=True))
    print(as_terminal(report_tables(report, with_examples=False)), end="")


def _page(report: Report, outputs: dict[str, Output], source: list[str], args: argparse.Namespace) -> str:
    from fairseq_syntax.evaluation.page import as_html  # late, because matplotlib would slow every command's start

    sentences = [split_sentence(line, args.subwords) for line in source]
    text = (args.source, sentences, {example.line - 1 for example in report.examples})
    trees = trees_from_file(args.annotation, *text) if args.annotation else {}
    trees = trees_from_data_bin(args.data_bin, args.split, args.syntax_layer, *text) if args.data_bin else trees
    return as_html(report, outputs, sentences, trees)


def _named(arguments: list[str]) -> dict[str, list[Path]]:
    """A system without a name goes by its first file's, or by its whole path if that is needed to tell it apart."""
    given = [("", text) if "=" not in text or _exists(text) else text.split("=", 1) for text in arguments]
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
    """Split at commas or, as fairseq does, at colons."""
    for parts in ([text], text.split(",")):
        if all(map(_exists, parts)):
            return list(map(Path, parts))
    return list(map(Path, re.split("[,:]", text)))


def _exists(text: str) -> bool:
    return os.path.exists(text)  # noqa: PTH110  # pathlib fails on a list that is too long for a file's name


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError("needs two parts with = between them")
    return name, value


def _score(text: str) -> tuple[str, float]:
    return _pair(text)[0], at_least(0, float)(_pair(text)[1])


def _metrics(text: str) -> list[str]:
    return text.lower().split(",")


def _edges(text: str) -> list[int]:
    return [int(edge) for edge in text.split(",")]
