"""Runs jobs on this machine, side by side on separate GPUs or cores."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from graphlib import TopologicalSorter
from queue import SimpleQueue

import torch

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.running.runner import Runner
from fairseq_syntax.experiment.running.steps import Job, numbered

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class MachineShare:
    """The share of this machine that one job gets."""

    gpus: Sequence[str] | None = None  # None leaves the choice to each command
    cores: Sequence[int] = ()
    threads: int | None = None

    @property
    def environment(self) -> dict[str, str]:
        gpus = {} if self.gpus is None else {"CUDA_VISIBLE_DEVICES": ",".join(self.gpus)}
        return gpus | ({"OMP_NUM_THREADS": str(self.threads)} if self.threads else {})


def slots_of(options: ExperimentOptions) -> list[MachineShare]:
    """One for each of --jobs. Jobs share a GPU or a core only where there are too few."""
    count = options.jobs
    gpus = re.findall("[0-9]+", options.devices)
    if count == 1:
        return [MachineShare(gpus if options.devices else None, threads=options.threads)]
    if not options.devices:  # one of the visible GPUs for each job
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(torch.cuda.device_count()))))
        gpus = visible.split(",")[: min(count, torch.cuda.device_count())]
    if len(gpus) > count and len(gpus) % count:
        raise InputError(f"{len(gpus)} devices do not divide among {count} jobs. Change --devices or --jobs.")
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    threads = options.threads or max((len(cores) or os.cpu_count() or 1) // count, 1)
    return [MachineShare(_share(gpus, index, count), _share(cores, index, count), threads) for index in range(count)]


def _share(items: list, index: int, count: int) -> list:
    size = max(len(items) // count, 1)
    start = index * size % max(len(items), 1)
    return items[start : start + size]


def run_here(jobs: list[Job], slots: list[MachineShare]) -> None:
    runner = Runner(names_lines=len(slots) > 1)
    free: SimpleQueue[MachineShare] = SimpleQueue()
    for slot in slots:
        free.put(slot)

    def run(job: Job) -> None:
        slot = free.get()
        try:
            if slot.cores:
                os.sched_setaffinity(0, slot.cores)  # of this thread, and so of the processes that it starts
            runner.run_job(job, slot.environment)
        finally:
            free.put(slot)

    run_in_order(numbered(jobs), run, len(slots), runner.stop)


def run_in_order(jobs: list[Job], run: Callable[[Job], None], at_once: int, stop: Callable[[], None]) -> None:
    """Start each job when those that it needs are done, the earliest in the list first.

    After a failure the running jobs finish, and no other starts. `stop` ends them when we are interrupted.
    """
    order = TopologicalSorter({job.name: (*job.needs, *job.after) for job in jobs})
    order.prepare()
    ready: set[str] = set()
    running: dict[Future, str] = {}
    errors: list[BaseException] = []
    with ThreadPoolExecutor(at_once) as threads:
        try:
            while running or (order.is_active() and not errors):
                ready.update(order.get_ready())
                for job in [job for job in jobs if job.name in ready and not errors][: at_once - len(running)]:
                    ready.remove(job.name)
                    running[threads.submit(run, job)] = job.name
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    name = running.pop(future)
                    if (error := future.exception()) is None:
                        order.done(name)
                        continue
                    if errors or running:
                        logger.error("%s. The jobs that have started go on.", str(error).rstrip("."))
                    errors.append(error)
        finally:
            stop()
    if errors:
        raise errors[0]
