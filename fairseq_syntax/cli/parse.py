"""Parse text, one sentence per line, and print trees or forests."""

import argparse
import sys
from pathlib import Path

from fairseq_syntax.cli.arguments import add_cpu, add_pruning, add_subwords, add_tag_pattern, add_tokenizer
from fairseq_syntax.common.files import STDIN
from fairseq_syntax.common.tensors.hardware import best_device
from fairseq_syntax.corpus.text.token_files import TextOrigin
from fairseq_syntax.syntax.parsers.naming import parser_folder
from fairseq_syntax.syntax.parsers.parse_file import PARSER_KINDS, parse_text
from fairseq_syntax.syntax.parsers.saved_parser import check_gives, load_parser
from fairseq_syntax.syntax.trees.pruning import FOREST_MARGIN, MAX_SYMBOLS, Pruning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, nargs="?", default=STDIN, help="parse the lines of this file (default: standard input)"
    )
    parser.add_argument(
        "--parser",
        type=Path,
        required=True,
        help="use this parser: a folder from train-parser, spacy:NAME or stanza:LANGUAGE",
    )
    parser.add_argument(
        "--format",
        choices=PARSER_KINDS,
        required=True,
        help="print this format; conllu needs a dependency parser, and ptb and forest need a constituency parser",
    )
    add_subwords(parser, default=None)
    add_tag_pattern(parser)
    add_tokenizer(parser)
    parser.add_argument(
        "-s", "--source-lang", metavar="LANG", help="tell the tokenizer that the text is in this language"
    )
    add_pruning(parser)
    parser.set_defaults(forest_margin=FOREST_MARGIN, max_symbols=MAX_SYMBOLS)
    add_cpu(parser)


def run(args: argparse.Namespace) -> None:
    kind = PARSER_KINDS[args.format]
    parser = load_parser(parser_folder(args.parser, kind), kind).to(best_device(args.cpu))
    check_gives(parser, "forest" if args.format == "forest" else kind, str(args.parser))
    pruning = Pruning(args.forest_margin, args.max_symbols)
    origin = TextOrigin.of(args.file)
    subwords, language = args.subwords or origin.subwords, args.source_lang or origin.language
    words = (origin.tags(args.tag_pattern), args.tokenizer, language, origin.raw)
    sys.stdout.writelines(parse_text(parser, args.file, args.format, subwords, pruning, *words))
