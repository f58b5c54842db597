"""Our speed over that of stock fairseq's fastest setting, beside the targets for an H100 or H200."""

import logging
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from fairseq.logging import metrics
from fairseq_cli.train import train

from benchmarks.gpu.agreement import HALF_PRECISIONS
from benchmarks.speed.contenders import Contender, ours, stock
from benchmarks.speed.decoding import compare_decoding
from benchmarks.speed.instruments import seconds

SENTENCES, TOKENS, MANY_TOKENS = "--batch-size 80", "--max-tokens 4096", "--max-tokens 16384"
TRAINING = [
    ("lstm_baseline", SENTENCES, 10),
    ("lstm_sawr", SENTENCES, 10),
    ("tree_gru", SENTENCES, 8),
    ("forest_soa", SENTENCES, 3),
    ("transformer_baseline", TOKENS, 8),
    ("transformer_sawr", TOKENS, 8),
    ("transformer_baseline", MANY_TOKENS, 3.5),
    ("transformer_sawr", MANY_TOKENS, 3.5),
]
DECODING = {"transformer_baseline": {1: 10, 32: 8, 256: 5}, "lstm_baseline": {1: 6, 32: 6, 256: 3}}  # by batch size
QUIET = "--disable-validation --no-save --log-format none"
PROFILED_KERNELS = 15


class Extent(NamedTuple):
    data: Path
    device: str
    vocabulary: int
    sizes: dict[str, str] = {}  # by backbone, flags that make the models smaller than the papers'


def rows(extent: Extent) -> Iterator[dict[str, Any]]:
    """Yield each row as soon as it is known. One that crashes has no figures, and does not hide the others."""
    measures: list[tuple[str, float, Callable[[], dict[str, Any]]]] = []
    stock_epoch = cache(partial(_fastest_stock_epoch, extent))
    for arch, batch, target in TRAINING:
        measures += [(f"training {arch} {batch}", target, partial(_training, extent, arch, batch, target, stock_epoch))]
    for arch, targets in DECODING.items():
        for count, target in targets.items():
            measures += [(f"decoding {arch}, {count} at once", target, partial(_decoding, extent, arch, count))]
    for name, target, measure in measures:
        try:
            figures = measure()
        except Exception:
            logging.exception("%s crashed", name)
            figures = dict.fromkeys(("stock's fastest", "stock ms", "our ms", "ratio"))
        yield {"work": name, **figures, "target": target}


def _training(extent: Extent, arch: str, batch: str, target: float, stock_epoch: Callable) -> dict[str, Any]:
    """The times are for an epoch. A miss gets a profile of a further one."""
    backbone = "transformer" if arch.startswith("transformer") else "lstm"
    fastest, theirs = stock_epoch(backbone, batch)
    on_gpu = "--precision bf16 --graphs on" * (extent.device == "cuda")
    epoch = _warm_epochs(extent, ours(arch, f"{on_gpu} {batch} {extent.sizes.get(backbone, '')}"))
    taken = seconds(epoch, extent.device)
    if extent.device == "cuda" and theirs / taken < target:
        with torch.profiler.profile() as profile:
            seconds(epoch, extent.device)
        kernels = profile.key_averages().table(sort_by="self_device_time_total", row_limit=PROFILED_KERNELS)
        print(f"An epoch of {arch} {batch}:\n{kernels}", file=sys.stderr)
    return {"stock's fastest": fastest, "stock ms": 1e3 * theirs, "our ms": 1e3 * taken, "ratio": theirs / taken}


def _fastest_stock_epoch(extent: Extent, backbone: str, batch: str) -> tuple[str, float]:
    """Stock fairseq gets as many workers for its data as we take."""
    settings = {"fp32": ""}
    if extent.device == "cuda":
        settings = {name: f"--num-workers 4 {HALF_PRECISIONS.get(name, '')}" for name in ("fp32", "fp16", "amp")}
    times = {}
    for name, flags in settings.items():
        contender = stock(f"{backbone}_baseline", f"{flags} {batch} {extent.sizes.get(backbone, '')}")
        times[name] = seconds(_warm_epochs(extent, contender), extent.device)
    return min(times.items(), key=lambda item: item[1])


def _warm_epochs(extent: Extent, contender: Contender) -> Callable[[], None]:
    """Run the first epoch of `fairseq-train`, and return what runs the next, with its loop and its data loader."""
    metrics.reset()
    trainer = Contender(contender.name, f"{contender.flags} {QUIET}").trainer(extent.data, extent.device)
    batches = trainer.get_train_iterator(1, load_dataset=False)
    epoch = partial(train, trainer.cfg, trainer, trainer.task, batches)
    epoch()
    return epoch


def _decoding(extent: Extent, arch: str, sentences: int) -> dict[str, Any]:
    """The times are for a batch, each in its fastest precision."""
    name = arch + "_small" * bool(extent.sizes)
    found = compare_decoding(name, extent.vocabulary, extent.device, 3, sentences, with_ctranslate2=False)
    times = {row["contender"]: 1e3 * sentences / row["sentences/s"]["median"] for row in found}
    fastest = min((name for name in times if name.startswith("stock")), key=times.__getitem__)
    taken = min(time for name, time in times.items() if not name.startswith("stock"))
    return {"stock's fastest": fastest, "stock ms": times[fastest], "our ms": taken, "ratio": times[fastest] / taken}
