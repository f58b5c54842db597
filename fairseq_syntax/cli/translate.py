"""Translate raw text, line by line, with an exported model."""

import argparse
import sys
from pathlib import Path

import torch

from fairseq_syntax.cli.arguments import add_cpu, add_user_dir
from fairseq_syntax.common.cuda_graphs.replays import GRAPHS_HELP, MODES
from fairseq_syntax.common.files import STDIN, read_rows, split_names
from fairseq_syntax.common.flags import at_least
from fairseq_syntax.common.progress import progress
from fairseq_syntax.export.hypothesis import Hypothesis
from fairseq_syntax.export.search_options import OPTIONS, search_config
from fairseq_syntax.export.translator import BUFFER, load
from fairseq_syntax.training.precision import PRECISIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="name the folder that export wrote")
    parser.add_argument(
        "file", type=Path, nargs="?", default=STDIN, help="translate this file (default: standard input)"
    )
    parser.add_argument(
        "--annotation",
        metavar="FILE[:FILE]",
        help="take the text's trees or forests from these files, and run no parser for them",
    )
    parser.add_argument(
        "--tokenized",
        action="store_true",
        help="take the text as tokenized already, and leave its translation tokenized",
    )
    parser.add_argument(
        "--buffer-size",
        type=at_least(1),
        metavar="N",
        help=f"read this many lines at once (default: {BUFFER}, or 1 if they are typed)",
    )
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        help="multiply matrices in this precision (default: fp32, or int8 for a quantized model on a CPU)",
    )
    parser.add_argument("--graphs", choices=MODES, default="auto", help=f"{GRAPHS_HELP} (default: auto)")
    for name, (kind, lowest, help_text) in OPTIONS.items():
        if name == "lenpen":
            help_text = help_text.replace("default: 1", "default: the model's own")
        flag = "--" + name.replace("_", "-")
        if kind is bool:
            parser.add_argument(flag, action="store_true", default=None, help=help_text)
        else:
            number = kind if lowest is None else at_least(lowest, kind)
            parser.add_argument(flag, type=number, metavar="N" if kind is int else "X", help=help_text)
    parser.add_argument(
        "--seed", type=int, default=1, metavar="N", help="seed the random draws of --sampling (default: 1)"
    )
    add_cpu(parser)
    add_user_dir(parser)


def run(args: argparse.Namespace) -> None:
    options = {name: getattr(args, name) for name in OPTIONS if getattr(args, name) is not None}
    search_config(options)  # checks them, before the model takes its time to load
    translator = load(args.model, cpu=args.cpu, precision=args.precision, graphs=args.graphs)
    translator.task.owns_process = True
    torch.manual_seed(args.seed)
    results = translator.stream_search(
        (line for _, line in read_rows(args.file)),
        annotation_files=split_names(args.annotation),
        tokenized=args.tokenized,
        buffer_size=args.buffer_size or (1 if args.file == STDIN and sys.stdin.isatty() else BUFFER),
        text_name="the input" if args.file == STDIN else str(args.file),
        **options,
    )
    for number, hypotheses in enumerate(results if sys.stdout.isatty() else progress(results, "translating"), 1):
        for hypothesis in hypotheses:
            print(_row(number, hypothesis) if args.nbest or args.print_alignment else hypothesis.text, flush=True)


def _row(number: int, hypothesis: Hypothesis) -> str:
    cells = [str(number), f"{hypothesis.score:.4f}", hypothesis.text]
    if hypothesis.alignment is not None:
        cells.append(" ".join(f"{source}-{target}" for source, target in hypothesis.alignment))
    return "\t".join(cells)
