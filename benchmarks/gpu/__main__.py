"""CUDA against the CPU for every method, in each precision, and then the benchmark at paper size.

Each figure goes to stdout as soon as it is known.
"""

import argparse
import logging
import sys
import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from joblib import Parallel, delayed

from benchmarks.generated import generate_data_bin
from benchmarks.gpu.agreement import HALF_PRECISIONS, VARIANTS, compare_model, compare_parser, failures, run_check
from benchmarks.speed.__main__ import main as benchmark
from benchmarks.speed.contenders import MAIN_MODELS
from fairseq_syntax.flags import at_least
from fairseq_syntax.progress import progress

VOCABULARY = 32_000
NARROW = "--encoder-embed-dim 32 --decoder-embed-dim 32"
REHEARSAL_SIZES = {
    "lstm": f"{NARROW} --encoder-hidden-size 32 --decoder-hidden-size 32 --decoder-out-embed-dim 32",
    "transformer": f"{NARROW} --encoder-layers 1 --decoder-layers 1",
}


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="BIN", help="with all four layers (default: generated data)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the benchmark's figures here")
    parser.add_argument("--quick", action="store_true", help=f"only {', '.join(MAIN_MODELS)}, and fewer timings")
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
    """Whole runs are left out: each would spend longer starting than a GPU spends on its updates."""
    tables = ["--only", "steps", "main methods", "decoding"] + ["other methods", "loss"] * (not args.quick)
    if args.rehearse:
        extent = ["--small", str(data), "--cpu", "--batches", "1", "--rounds", "1", "--batch-size", "4"]
        tables = ["--only", "small lstm steps", "small lstm main methods", "small lstm decoding"]
    else:
        extent = [
            "--paper",
            str(data),
            "--batches",
            "6" if args.quick else "12",
            "--rounds",
            "2" if args.quick else "3",
        ]
    return [*extent, *tables, *(["--json", str(args.json)] if args.json else [])]


def main(argv: Sequence[str] | None = None) -> None:
    args = parse_arguments(argv)
    if not (args.rehearse or torch.cuda.is_available()):
        sys.exit(f"error: torch {torch.__version__} finds no GPU, so nothing was checked.")
    with tempfile.TemporaryDirectory() as folder:
        sizes = (100, 8, "small") if args.rehearse else (1000 if args.quick else 4000, VOCABULARY, "paper")
        data = args.data or generate_data_bin(Path(folder), *sizes)
        failed = agreement(data, "cpu" if args.rehearse else "cuda", args.quick, args.jobs)
        try:
            benchmark(benchmark_arguments(args, data))
        except Exception:
            failed.append("the benchmark: crashed")
            logging.exception(failed[-1])
    if failed:
        sys.exit("error: these checks failed:\n" + "\n".join(failed))
    print("The rehearsal ended. It says nothing of CUDA." if args.rehearse else "All checks passed.")


if __name__ == "__main__":
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore", FutureWarning)  # fairseq's own use of torch
    main()
