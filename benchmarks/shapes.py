"""How many CUDA graphs an epoch needs, what their padding adds, and how long the loader takes. It needs no GPU."""

import argparse
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.contenders import ours
from benchmarks.tables import table
from fairseq_syntax.common.progress import progress
from fairseq_syntax.model.batches.fixed_batches import FixedBatches
from fairseq_syntax.model.batches.shapes import positions_of, shapes_of

BATCHES = ("--batch-size 80", "--max-tokens 4096", "--max-tokens 16384")


def measure(data: Path, arch: str, batch_flag: str) -> dict[str, Any]:
    epochs = ours(f"{arch}_small", batch_flag).trainer(data, "cpu").get_train_iterator(1, load_dataset=False)
    batches = epochs.frozen_batches
    fixed, own = FixedBatches(epochs.dataset, batches), shapes_of(epochs.dataset, batches)
    padded = np.array([fixed.shapes.get(int(batch[0]), shape) for batch, shape in zip(batches, own, strict=True)])
    start = time.process_time()
    layouts = {fixed.of(batch)["layout"] for batch in progress(batches, f"{arch} {batch_flag}")}
    return {
        "model": arch,
        "batch": batch_flag,
        "graphs": len(layouts) + 1,  # the optimizer has one too
        "batches without a graph": len(batches) - len(fixed.shapes),
        "% padding": float(100 * (positions_of(padded).sum() / positions_of(own).sum() - 1)),
        "% more in the largest": float(100 * (positions_of(padded).max() / positions_of(own).max() - 1)),
        "ms to make a batch": 1e3 * (time.process_time() - start) / len(batches),
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shapes", description=__doc__)
    parser.add_argument("data", type=Path, metavar="BIN", help="a data-bin with the models' layers")
    parser.add_argument("archs", nargs="+", metavar="ARCH", help="the architectures, without _small")
    args = parser.parse_args(argv)
    print(table("an epoch in graphs", [measure(args.data, arch, flag) for arch in args.archs for flag in BATCHES]))


if __name__ == "__main__":
    logging.disable(logging.INFO)
    main()
