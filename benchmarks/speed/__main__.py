"""Speed against stock fairseq, CTranslate2 and supar, on the GPU if there is one. Tables go to stdout.

A ratio is to the first row of its table, within a round. Figures are medians over the rounds, with their range.
"""

import argparse
import json
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed.contenders import ARCHITECTURES, against_stock, methods
from benchmarks.speed.decoding import compare_decoding
from benchmarks.speed.instruments import hardware
from benchmarks.speed.loss import compare_loss
from benchmarks.speed.parsing import compare_parsing
from benchmarks.speed.training import compare_training
from benchmarks.speed.whole_runs import compare_runs
from benchmarks.tables import table
from fairseq_syntax.cli.arguments import add_cpu
from fairseq_syntax.common.flags import at_least
from fairseq_syntax.common.storage import replace_file
from fairseq_syntax.common.tensors.hardware import best_device

BATCHES = {"small": 16, "paper": 6}
UPDATES = {"small": 300, "paper": 30}
VOCABULARY = {"small": 4000, "paper": 32_000}  # in the tables of decoding


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--small", type=Path, metavar="BIN", help="data for the _small presets")
    parser.add_argument("--paper", type=Path, metavar="BIN", help="data for the paper's sizes, with all layers")
    parser.add_argument("--parse", type=Path, nargs=2, metavar=("PARSER", "TEXT"), help="a --size paper parser")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="the tables with this in their title")
    parser.add_argument("--precision", default="auto", help="for the tables of methods (default: auto)")
    parser.add_argument("--kernels", default="fused", help="for the tables of methods (default: fused)")
    parser.add_argument("--updates", type=at_least(1), help=f"of a whole run (default: {UPDATES})")
    parser.add_argument("--rounds", type=at_least(1), default=5, help="timed passes over the batches (default: 5)")
    parser.add_argument("--batches", type=at_least(1), help=f"per round (default: {BATCHES})")
    parser.add_argument("--batch-size", type=at_least(1), default=80, help="in sentences (default: 80)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    add_cpu(parser)
    return parser.parse_args(argv)


def comparisons(args: argparse.Namespace, device: str) -> Iterator[tuple[str, Callable[[], list[dict[str, Any]]]]]:
    for size, data in (("small", args.small), ("paper", args.paper)):
        steps = (data, device, args.batches or BATCHES[size], args.rounds, args.batch_size)
        runs = (data, device, args.updates or UPDATES[size], args.rounds, args.batch_size)
        for backbone in ARCHITECTURES if data else ():
            title, baseline = f"{size} {backbone}", f"{backbone}_baseline" + "_small" * (size == "small")
            contenders = against_stock(backbone, size == "small", device)
            main, *others = methods(backbone, args.precision, f"--kernels {args.kernels}", size == "small")
            yield f"{title} steps", partial(compare_training, contenders, *steps)
            yield f"{title} whole runs", partial(compare_runs, contenders, *runs)
            yield f"{title} decoding", partial(compare_decoding, baseline, VOCABULARY[size], device, args.rounds)
            yield f"{title} main methods", partial(compare_training, main, *steps)
            for number, group in enumerate(others, 1):
                yield f"{title} other methods {number}", partial(compare_training, group, *steps)
    yield "loss", partial(compare_loss, device, args.rounds)
    if args.parse:
        yield "parsing", partial(compare_parsing, *args.parse, device, args.rounds)


def main(argv: Sequence[str] | None = None) -> dict[str, Any]:
    args = parse_arguments(argv)
    device = best_device(args.cpu).type
    results: dict[str, Any] = {"hardware": hardware(device)}
    print(table("hardware", [results["hardware"]]), flush=True)
    for title, compare in comparisons(args, device):
        if any(text in title for text in args.only):
            results[title] = compare()
            print(table(title, results[title]), flush=True)
            if args.json:
                replace_file(args.json, json.dumps(results, indent=1))
    return results


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore", FutureWarning)  # fairseq's own use of torch
    main()
