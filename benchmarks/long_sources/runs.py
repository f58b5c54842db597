"""Preparing the corpus, and training one model until it reads the long sentences."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from fairseq.trainer import Trainer

from benchmarks.long_sources.corpus import SLOTS, write_split
from benchmarks.positive_control.runs import ROUND, prepare_states, start, text_options, update
from fairseq_syntax.syntax.data_bin.prepare import PrepareOptions, prepare

LENGTHS = range(10, 41)  # of the training sentences, in words. The validation sentences are all of the greatest.
BATCH, BATCHES_OF_A_LENGTH = 16, 4
ENOUGH = 50  # percent of the words. A guess gets 10.
# The papers' cell, without a warm-up as in the papers. A high rate makes up for the narrow layers.
RECURRENT = (
    "--rnn-cell gru --warmup-updates 1 --encoder-embed-dim 256 --encoder-hidden-size 128 --decoder-hidden-size 256 "
    "--lr 0.006"
)
PAPER_WIDTH = (
    "--encoder-embed-dim 512 --decoder-embed-dim 512 --encoder-hidden-size 1024 --decoder-hidden-size 1024 "
    "--decoder-out-embed-dim 512 --lr 0.0005"
)


def long_bin(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    write_split(folder / "train", np.repeat(LENGTHS, BATCH * BATCHES_OF_A_LENGTH).tolist())
    write_split(folder / "valid", [LENGTHS[-1]] * BATCH)
    prepare(PrepareOptions(**text_options(folder), layers=["dependency", "constituency", "forest"]))
    prepare_states(folder, folder / "valid.en.conllu", "states", epochs=0)
    return folder / "bin"


class Result(NamedTuple):
    accuracy: float  # in percent of the validation sentences' words, each given the right ones before it
    updates: int


def train(data: Path, arch: str, flags: str, most_updates: int) -> Result:
    trainer = start(data, arch, flags if arch.startswith("transformer") else f"{RECURRENT} {flags}", most_updates)
    generator = np.random.default_rng(1)
    of_a_length = BATCH * BATCHES_OF_A_LENGTH
    while True:
        for first in generator.integers(len(LENGTHS), size=ROUND) * of_a_length:
            update(trainer, first + generator.choice(of_a_length, BATCH, replace=False))
        result = Result(_accuracy(trainer), trainer.get_num_updates())
        if result.accuracy >= ENOUGH or result.updates >= most_updates:
            return result


@torch.no_grad()
def _accuracy(trainer: Trainer) -> float:
    dataset = trainer.task.dataset("valid")
    sample = dataset.collater([dataset[index] for index in range(len(dataset))])
    logits = trainer.model.eval()(**sample["net_input"])[0]
    return 100 * (logits.argmax(2) == sample["target"])[:, :SLOTS].float().mean().item()
