"""How many updates each architecture needs to find the words of a long source. The table goes to stdout."""

import argparse
import logging
import sys
import tempfile
import warnings
from pathlib import Path

from benchmarks.long_sources.runs import ENOUGH, PAPER_WIDTH, long_bin, train
from benchmarks.positive_control.__main__ import ONE_BEST
from benchmarks.tables import table
from fairseq_syntax.common.flags import at_least
from fairseq_syntax.common.progress import progress
from fairseq_syntax.model.architectures.registry import ARCHITECTURES


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.long_sources", description=__doc__)
    parser.add_argument("--backbone", choices=ARCHITECTURES, default="lstm", help="default: lstm")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="the architectures with this in them")
    parser.add_argument("--updates", type=at_least(10), default=1000, help="the most for a model (default: 1000)")
    parser.add_argument("--paper-width", action="store_true", help="give a recurrent model the papers' sizes and rate")
    parser.add_argument("--flags", default="", help="further flags of fairseq-train, as in --flags='--dropout 0.1'")
    args = parser.parse_args()
    chosen = [arch for arch in ARCHITECTURES[args.backbone] if any(text in arch for text in args.only)]
    systems = [(arch, "") for arch in chosen] + [(arch, ONE_BEST) for arch in chosen if arch.endswith("forest_soa")]
    flags = f"{PAPER_WIDTH * args.paper_width} {args.flags}"

    with tempfile.TemporaryDirectory() as folder:
        data = long_bin(Path(folder))
        results = {
            f"{arch} {own}".strip(): train(data, arch, f"{own} {flags}", args.updates)
            for arch, own in progress(systems, "training")
        }
    print(table("long sources", [{"model": name} | result._asdict() for name, result in results.items()]))
    if failed := [name for name, result in results.items() if result.accuracy < ENOUGH]:
        sys.exit(f"These stayed below {ENOUGH}%: {', '.join(failed)}")


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore", FutureWarning)  # fairseq's own use of torch
    main()
