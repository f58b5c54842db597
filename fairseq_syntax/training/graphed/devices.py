"""What training in graphs needs of the machine, and of the other devices."""

import gc
import os

import torch
from fairseq.distributed.utils import all_reduce
from fairseq.trainer import Trainer

MOST_WORKERS = 4  # of the data loader. One alone can be slower than a graph.


def workers_for(trainer: Trainer) -> int:
    """Count the data loader's workers that this device's share of the cores has room for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(MOST_WORKERS, cores // min(trainer.data_parallel_world_size, torch.cuda.device_count()) - 1)


def holds_on_all(trainer: Trainer, holds_here: bool) -> bool:
    if trainer.data_parallel_world_size == 1:
        return holds_here
    failures = torch.full([1], float(not holds_here), device=trainer.device)
    return not all_reduce(failures, trainer.data_parallel_process_group).item()


def drop_wrapper(trainer: Trainer) -> None:
    """Drop the wrapper that sums the gradients of several devices. It has given them the same weights already.

    torch's wrapper holds each weight's node of autograd on the default stream, which no capture may touch.
    """
    trainer._wrapped_model = trainer.get_model()
    gc.collect()


def restore_wrapper(trainer: Trainer) -> None:
    trainer._wrapped_model = None  # so the trainer makes a new one
