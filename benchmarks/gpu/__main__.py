"""CUDA against the CPU for every method, in each precision, and then the speed at paper size.

Each figure goes to stdout as soon as it is known.
"""

import argparse
import json
import logging
import sys
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from joblib import Parallel, delayed

from benchmarks.generated import MOST_JOINED, generate_data_bin
from benchmarks.gpu import targets
from benchmarks.gpu.agreement import (
    HALF_PRECISIONS,
    VARIANTS,
    compare_model,
    compare_parser,
    failures,
    recover_from_a_failed_capture,
    run_check,
)
from benchmarks.speed.__main__ import main as benchmark
from benchmarks.speed.contenders import MAIN_MODELS
from benchmarks.tables import table
from fairseq_syntax.common.flags import at_least
from fairseq_syntax.common.progress import progress
from fairseq_syntax.common.storage import replace_file

LINES, VOCABULARY = 6000, 32_000
NARROW = "--encoder-embed-dim 32 --decoder-embed-dim 32"
REHEARSAL_SIZES = {
    "lstm": f"{NARROW} --encoder-hidden-size 32 --decoder-hidden-size 32 --decoder-out-embed-dim 32",
    "transformer": f"{NARROW} --encoder-layers 1 --decoder-layers 1",
}


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="BIN", help="with all four layers (default: generated data)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the benchmark's figures here")
    parser.add_argument(
        "--quick", action="store_true", help=f"only {', '.join(MAIN_MODELS)}, and only the table of targets"
    )
    parser.add_argument("--jobs", type=at_least(1), default=1, help="compare this many models at once (default: 1)")
    parser.add_argument("--rehearse", action="store_true", help="run the steps briefly on the CPU, to try an install")
    return parser.parse_args(argv)


def agreement(data: Path, device: str, quick: bool = False, jobs: int = 1) -> list[str]:
    """Print the errors, and return what is out of tolerance. One crash does not hide the others."""
    precisions = list(HALF_PRECISIONS) if device == "cuda" else ["bf16"]
    checks = [] if quick else [partial(compare_parser, kind, data, device) for kind in ("dependency", "constituency")]
    for arch, flags in [(arch, "") for arch in MAIN_MODELS] if quick else VARIANTS:
        sizes = REHEARSAL_SIZES["transformer" if arch.startswith("transformer") else "lstm"] if device == "cpu" else ""
        checks.append(partial(compare_model, arch, flags, data, device, precisions, sizes))
    checks += [partial(recover_from_a_failed_capture, "a failed capture", device)] * (device == "cuda")
    failed = []
    print(f"Relative errors of {device} against the plain path on the CPU:", flush=True)
    rows = Parallel(jobs, return_as="generator")(delayed(run_check)(check) for check in checks)
    for check, row in zip(progress(checks, "comparing"), rows, strict=True):
        if row is None:
            failed.append(f"{check.args[:2]}: crashed")
            continue
        (_, subject), *figures = row.items()
        failed += [f"{subject}: {name}" for name in failures(row)]
        print(f"{subject}: " + ", ".join(f"{name} {value:.2g}" for name, value in figures), flush=True)
    return failed


def benchmark_arguments(args: argparse.Namespace, data: Path) -> list[str]:
    """The cost of each method, from single steps without graphs."""
    if args.rehearse:
        extent = ["--small", str(data), "--cpu", "--batches", "1", "--rounds", "1", "--batch-size", "4"]
        return [*extent, "--only", "small lstm main methods"]
    return ["--paper", str(data), "--batches", "12", "--rounds", "3", "--only", "methods", "decoding", "loss"]


def speeds(extent: targets.Extent) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the table of targets and the rows that crashed. A miss is a result, and no failure."""
    rows = []
    for row in targets.rows(extent):
        rows.append(row)
        print(f"{row['work']}: " + (f"{row['ratio']:.2f} times stock" if row["ratio"] else "crashed"), flush=True)
    print(table("targets", rows), flush=True)
    return rows, [f"{row['work']}: crashed" for row in rows if not row["ratio"]]


def main(argv: Sequence[str] | None = None) -> None:
    args = parse_arguments(argv)
    if not (args.rehearse or torch.cuda.is_available()):
        sys.exit(f"error: torch {torch.__version__} finds no GPU, so nothing was checked.")
    device, figures = "cpu" if args.rehearse else "cuda", {}
    with tempfile.TemporaryDirectory() as folder:
        lines, vocabulary, size = (100, 64, "small") if args.rehearse else (LINES, VOCABULARY, "paper")
        data = args.data
        if not (data and args.quick):
            joined = 1 if args.rehearse else MOST_JOINED
            generated, figures["parsers"] = generate_data_bin(Path(folder), lines, vocabulary, size, device, joined)
            print(table("parsers and prepare", figures["parsers"]), flush=True)
            data = data or generated
        figures["targets"], failed = speeds(
            targets.Extent(data, device, vocabulary, REHEARSAL_SIZES if args.rehearse else {})
        )
        _save(args.json, figures)
        failed += agreement(data, device, args.quick, args.jobs)
        try:
            _save(args.json, figures | ({} if args.quick else benchmark(benchmark_arguments(args, data))))
        except Exception:
            failed.append("the benchmark: crashed")
            logging.exception(failed[-1])
    if failed:
        sys.exit("error: these checks failed:\n" + "\n".join(failed))
    print("The rehearsal ended. It says nothing of CUDA." if args.rehearse else "All checks passed.")


def _save(path: Path | None, figures: dict[str, Any]) -> None:
    if path:
        replace_file(path, json.dumps(figures, indent=1))


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore", FutureWarning)  # fairseq's own use of torch
    main()
