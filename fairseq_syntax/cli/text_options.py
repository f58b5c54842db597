"""The arguments that turn a model's tokens into plain text."""

import argparse
from pathlib import Path


def add_text_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--text",
        type=Path,
        metavar="TEXT.JSON",
        help="turn the model's tokens into plain text, as this file of `fairseq-syntax preprocess` says",
    )
    parser.add_argument(
        "--target-lang",
        metavar="CODE",
        help="the language of the translations, such as de, zh_CN or tha_Thai (default: the target of --text)",
    )
