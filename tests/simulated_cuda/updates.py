"""A few updates of a tiny model on the simulated device, through fairseq's trainer and data loader."""

import shlex
from typing import NamedTuple

import torch
from fairseq.logging import metrics
from fairseq.models import MODEL_DATACLASS_REGISTRY
from helpers import as_flags, tiny_sizes
from torch.nn.utils import parameters_to_vector

from benchmarks.speed.contenders import ours
from simulated_cuda.device.machine import simulated_gpu
from simulated_cuda.device.tensors import OPERATIONS, WAITS

RANDOM = ("addition_dropout", "edge_dropout", "parent_ignoring")
# The rate differs at each update. With a large epsilon, Adam does not magnify the rounding in small gradients.
SCHEDULE = "--lr 0.01 --lr-scheduler inverse_sqrt --warmup-updates 3 --warmup-init-lr 0.002 --adam-eps 0.01"
BATCHES = "--batch-size 4 --required-batch-size-multiple 1 --num-workers 0 --data-buffer-size 0 --clip-norm 0.3"


class Run(NamedTuple):
    change: torch.Tensor  # of the weights
    log: dict  # the last epoch's averages
    launches: list  # of each update, by operation
    waits: list


def tiny_trainer(data_bin, arch, flags=""):
    sizes = tiny_sizes(arch) | {name: 0 for name in RANDOM if hasattr(MODEL_DATACLASS_REGISTRY[arch], name)}
    if arch.startswith("transformer"):
        sizes |= {"encoder_layers": 1, "activation_fn": "gelu"}
    else:
        sizes |= {"objective_warmup": 3}  # so an objective's weight is large, and differs at each update
    if "--base-model" in flags:
        sizes = dict.fromkeys(("dropout", "attention_dropout", "activation_dropout", "addition_dropout"), 0)
    model = shlex.join(map(str, as_flags(sizes)))
    return ours(arch, f"{model} {SCHEDULE} {BATCHES} --kernels plain {flags}").trainer(data_bin, "cuda")


def run_updates(data_bin, arch, flags, epochs=1):
    """An epoch has three batches."""
    metrics.reset()
    with simulated_gpu():
        trainer, launches, waits = tiny_trainer(data_bin, arch, flags), [], []
        before = parameters_to_vector(trainer.model.parameters()).detach().cpu()
        for epoch in range(1, epochs + 1):
            metrics.reset_meters("train")
            for batch in trainer.get_train_iterator(epoch, load_dataset=False).next_epoch_itr():
                OPERATIONS.clear(), WAITS.clear()
                trainer.train_step([batch])
                launches.append(OPERATIONS.copy()), waits.append(WAITS.total())
        change = parameters_to_vector(trainer.model.parameters()).detach().cpu() - before
        return Run(change, metrics.get_smoothed_values("train"), launches, waits)
