"""Updates through fairseq's trainer and data loader. Contenders take turns on the same batches, without graphs."""

import statistics
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.data import data_utils, iterators
from fairseq.logging import metrics

from benchmarks.speed.contenders import Contender
from benchmarks.speed.instruments import count_flops, matrix_peak, now, peak_bytes, seconds, spread
from fairseq_syntax.common.progress import progress

MAX_TOKENS = 51  # Zhang et al. train on pairs of up to 50 words

matrix_peak = cache(matrix_peak)


def typical_batches(dataset: Any, count: int, batch_size: int) -> list[np.ndarray]:
    """An even sample of an epoch's batches, from short to long."""
    with data_utils.numpy_seed(1):
        indices, _ = dataset.filter_indices_by_size(dataset.ordered_indices(), (MAX_TOKENS, MAX_TOKENS))
    batches = dataset.batch_by_size(indices, max_sentences=batch_size)
    return [batches[int((index + 0.5) * len(batches) / count)] for index in range(count)]


class Run:
    def __init__(self, contender: Contender, data: Path, device: str) -> None:
        self.name, self.device = contender.name, device
        self.trainer = contender.trainer(data, device)
        self.dataset = self.trainer.task.dataset("train")
        self.rounds: list[tuple[float, float]] = []  # seconds of waiting and of updating

    def warm_up(self, batches: list[np.ndarray], rounds: int) -> None:
        """One untimed round, which counts the arithmetic, and then the memory of the longest batch."""
        samples = [self.dataset.collater([self.dataset[index] for index in batch]) for batch in batches]
        self.steps, self.tokens = len(samples), sum(sample["ntokens"] for sample in samples)
        self.update(samples[0])  # which also checks the kernels
        self.flops = sum(count_flops(partial(self.update, sample)) for sample in samples)
        self.trainer.zero_grad()
        self.peak = peak_bytes(partial(self.update, samples[-1]), self.device)
        # A worker on a CPU would run during the others' turns. Without one, all of the loader's work is waiting.
        workers = 2 if self.device == "cuda" else 0
        epoch = iterators.EpochBatchIterator(self.dataset, self.dataset.collater, batches * rounds, num_workers=workers)
        self.loader: Iterator = iter(epoch.next_epoch_itr(shuffle=False))

    def update(self, sample: dict[str, Any]) -> None:
        with metrics.aggregate("train_inner"):
            self.trainer.train_step([sample], raise_oom=True)

    def time_round(self) -> None:
        waiting = updating = 0.0
        for _ in range(self.steps):
            start = now(self.device)
            sample = next(self.loader)
            waiting += now(self.device) - start
            updating += seconds(partial(self.update, sample), self.device)
        self.rounds.append((waiting, updating))

    def report(self, reference: "Run") -> dict[str, Any]:
        totals, references = ([sum(times) for times in run.rounds] for run in (self, reference))
        common = self.trainer.cfg.common
        half = torch.float16 if common.fp16 or common.amp else torch.float32
        dtype = torch.bfloat16 if getattr(self.trainer.task, "bfloat16", False) else half
        return {
            "contender": self.name,
            "products": str(dtype).removeprefix("torch."),
            "million parameters": sum(p.numel() for p in self.trainer.model.parameters()) / 1e6,
            "tokens/s": spread([self.tokens / total for total in totals]),
            "speed ratio": spread([theirs / ours for ours, theirs in zip(totals, references, strict=True)]),
            "time ratio": statistics.median(ours / theirs for ours, theirs in zip(totals, references, strict=True)),
            "FLOP ratio": self.flops / reference.flops,
            "GFLOP/step": self.flops / self.steps / 1e9,
            "% of matrix peak": 100 * self.flops / statistics.median(totals) / matrix_peak(self.device, dtype),
            "% waiting": statistics.median(100 * times[0] / sum(times) for times in self.rounds),
            "peak MB": self.peak / 1e6,
        }


def compare_training(
    contenders: list[Contender], data: Path, device: str, batches: int, rounds: int, batch_size: int
) -> list[dict[str, Any]]:
    runs = [Run(contender, data, device) for contender in contenders]
    chosen = typical_batches(runs[0].dataset, batches, batch_size)
    for run in progress(runs, "warming up"):
        run.warm_up(chosen, rounds)
    for run in progress(runs * rounds, "timing"):
        run.time_round()
    return [run.report(runs[0]) for run in runs]
