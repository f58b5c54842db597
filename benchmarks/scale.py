"""How `prepare` and the opening of a data-bin grow with the corpus, and what refusing oversized input costs.

The text is repeated up to each size. Its trees and forests are parsed once and then given as the user's own files,
and its states come from the dependency parser. Memory is read from /proc, so this needs Linux.
"""

import argparse
import itertools
import logging
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fairseq import tasks

from benchmarks.speed.contenders import ours, stock
from benchmarks.speed.instruments import hardware, in_turns, spread
from benchmarks.tables import table
from fairseq_syntax.common.files import read_lines
from fairseq_syntax.syntax.parsers.parse_file import PARSER_KINDS, parse_text
from fairseq_syntax.syntax.parsers.saved_parser import load_parser
from fairseq_syntax.syntax.trees.pruning import FOREST_MARGIN, Pruning

OVERSIZED_BYTES = 200_000_000
FOREST = "sentence 1 :\na\n"
# The file's suffix, its start, and what follows again and again.
OVERSIZED = {
    "a line without end": ("src", "", "a "),
    "words in a line": ("src", "", "a " * 1_000_000 + "\n"),
    "characters in a word": ("src", "", "a" * 1_000_000 + "\n"),
    "nesting": ("src.ptb", "", "(S\n"),
    "words in a tree": ("src.ptb", "(S\n", "(A a)\n"),
    "hyperedges": ("src.forest", FOREST, "A[0,0] => a ||| 0\n"),
    "tails": ("src.forest", FOREST, "A[0,0] =>" + " A[0,0]" * 1_000_001 + " ||| 0\n"),
}


def measure(*arguments: Any) -> dict[str, Any]:
    """Run a command. Private memory leaves out mapped files, whose pages the system can drop."""
    command = [Path(sysconfig.get_path("scripts"), "fairseq-syntax"), *map(str, arguments)]
    start, peaks = time.perf_counter(), {"RssAnon": 0.0, "VmHWM": 0.0}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        while process.poll() is None:
            for name, kilobytes in re.findall(
                r"(RssAnon|VmHWM):\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
            ):
                peaks[name] = max(peaks[name], int(kilobytes) * 1024 / 1e6)
            time.sleep(0.02)
        log.seek(0)
        ending = {"status": process.returncode, "last line": log.readlines()[-1].strip()}
    return {
        "seconds": time.perf_counter() - start,
        "private MB": peaks["RssAnon"],
        "resident MB": peaks["VmHWM"],
        **ending,
    }


def write_repeated(path: Path, records: Iterable[str], count: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(itertools.islice(itertools.cycle(records), count))


def growth(args: argparse.Namespace, folder: Path) -> Iterator[dict[str, Any]]:
    texts = {"src": args.source, "tgt": args.target}
    records = {suffix: [line + "\n" for _, line in read_lines(path)] for suffix, path in texts.items()}
    for suffix, kind in PARSER_KINDS.items():
        parser = load_parser(getattr(args, f"{kind}_parser"), kind)
        records[f"src.{suffix}"] = list(parse_text(parser, args.source, suffix, "bpe", Pruning(FOREST_MARGIN)))
    for size in args.sizes:
        for suffix, parts in records.items():
            write_repeated(folder / f"train.{suffix}", parts, size)
        data = folder / f"bin{size}"
        text = ["prepare", "-s", "src", "-t", "tgt", "--trainpref", folder / "train", "--destdir", data]
        steps = {
            "text, trees and forests": [*text, "--layers", "dependency,constituency,forest"],
            "states": [
                "prepare",
                "--destdir",
                data,
                "--layers",
                "states",
                "--dependency-parser",
                args.dependency_parser,
            ],
        }
        for step, command in steps.items():
            found = measure(*command)
            if found["status"]:
                sys.exit(found["last line"])
            disk = sum(path.stat().st_size for path in data.rglob("*") if path.is_file())
            figures = {name: found[name] for name in ("seconds", "private MB")}
            yield {"sentences": size, "step": step, **figures, "data-bin MB": disk / 1e6}


def opening(data: Path) -> list[dict[str, Any]]:
    """From the task's set-up to the first batch, as fairseq-train does it."""

    def first_batch(cfg: Any) -> None:
        task = tasks.setup_task(cfg.task)
        task.build_model(cfg.model)
        task.load_dataset("train", combine=True)
        batches = task.get_batch_iterator(task.dataset("train"), max_sentences=80, max_positions=task.max_positions())
        next(batches.next_epoch_itr())

    contenders = [stock("lstm_baseline_small"), *(ours(f"{a}_small") for a in ("lstm_sawr", "tree_gru", "forest_soa"))]
    times = in_turns({one.name: partial(first_batch, one.config(data, "cpu")) for one in contenders}, "cpu", 5)
    first = next(iter(times.values()))
    return [
        {
            "contender": name,
            "seconds": spread(taken),
            "ratio": spread([a / b for a, b in zip(taken, first, strict=True)]),
        }
        for name, taken in times.items()
    ]


def refusals(folder: Path) -> Iterator[dict[str, Any]]:
    for name, (suffix, start, filling) in OVERSIZED.items():
        for side in ("src", "tgt"):
            (folder / f"big.{side}").write_text("a\n")
        (folder / f"big.{suffix}").write_text(start + filling * (OVERSIZED_BYTES // len(filling)))
        layer = {"src": "words", "src.ptb": "constituency", "src.forest": "forest"}[suffix]
        text = ["-s", "src", "-t", "tgt", "--trainpref", folder / "big", "--destdir", folder / "refused"]
        found = measure("prepare", *text, "--layers", layer)
        if " has over " not in found["last line"]:
            sys.exit(f"{name} was not refused for its size: {found['last line']}")
        (folder / f"big.{suffix}").unlink()
        yield {"too much of": name, "seconds": found["seconds"], "resident MB": found["resident MB"]}


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    for argument in ("source", "target", "dependency_parser", "constituency_parser"):
        arguments.add_argument(argument, type=Path)
    arguments.add_argument("--sizes", type=int, nargs="+", default=[50_000, 500_000], help="in sentences")
    options = arguments.parse_args()
    logging.disable(logging.INFO)
    print(table("hardware", [hardware("cpu")]), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        print(table("refusals, start-up included", list(refusals(Path(scratch)))), flush=True)
        print(table("prepare", list(growth(options, Path(scratch)))), flush=True)
        print(table("opening the largest", opening(Path(scratch, f"bin{max(options.sizes)}"))))
