"""CUDA against the CPU for every method, half precision, then the benchmark at paper size. Tables go to stdout."""

import argparse
import logging
import sys
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from benchmarks.generated import generate_data_bin
from benchmarks.gpu.agreement import HALF_PRECISIONS, VARIANTS, compare_model, compare_parser, failures
from benchmarks.speed.__main__ import main as benchmark
from benchmarks.tables import table
from fairseq_syntax.progress import progress

VOCABULARY = 32_000


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="BIN", help="with all four layers (default: generated data)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the benchmark's figures here")
    parser.add_argument("--rehearse", action="store_true", help="run the steps briefly on the CPU, to try an install")
    return parser.parse_args(argv)


def agreement(data: Path, device: str) -> list[str]:
    """Print the errors, and return what is out of tolerance. One crash does not hide the others."""
    precisions = list(HALF_PRECISIONS) if device == "cuda" else ["bf16"]
    tables: dict[str, list[dict]] = {"parsers": [], "models": []}
    checks = [("parsers", partial(compare_parser, kind, data, device)) for kind in ("dependency", "constituency")]
    checks += [("models", partial(compare_model, arch, flags, data, device, precisions)) for arch, flags in VARIANTS]
    failed = []
    # By default cuDNN rounds float32 to ten bits.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for title, check in progress(checks, "comparing"):
            try:
                tables[title].append(check())
            except Exception:
                failed.append(f"{check.args[:2]}: crashed")
                logging.exception(failed[-1])
    for title, rows in tables.items():
        failed += [f"{next(iter(row.values()))}: {name}" for row in rows for name in failures(row)]
        shown = [{name: f"{x:.1e}" if isinstance(x, float) else x for name, x in row.items()} for row in rows]
        if shown:
            print(table(f"{title}: {device} against the CPU", shown), flush=True)
    return failed


def main(argv: Sequence[str] | None = None) -> None:
    args = parse_arguments(argv)
    if not (args.rehearse or torch.cuda.is_available()):
        sys.exit(f"error: torch {torch.__version__} finds no GPU, so nothing was checked.")
    device = "cpu" if args.rehearse else "cuda"
    with tempfile.TemporaryDirectory() as folder:
        sizes = (400, 8, "small") if args.rehearse else (4000, VOCABULARY, "paper")
        data = args.data or generate_data_bin(Path(folder), *sizes)
        failed = agreement(data, device)
        extent = "--cpu --batches 1 --rounds 1 --batch-size 4" if args.rehearse else "--batches 12 --rounds 3"
        benchmark(["--paper", str(data), *extent.split(), *(["--json", str(args.json)] if args.json else [])])
    if failed:
        sys.exit("error: these checks failed:\n" + "\n".join(failed))
    print("The rehearsal ended. It says nothing of CUDA." if args.rehearse else "All checks passed.")


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore", FutureWarning)  # fairseq's own use of torch
    main()
