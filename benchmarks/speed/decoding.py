"""Beam search through fairseq's generator."""

from functools import partial
from pathlib import Path
from typing import Any

from fairseq import tasks, utils

from benchmarks.speed.contenders import Contender
from benchmarks.speed.instruments import in_turns, rates
from benchmarks.speed.training import typical_batches

BEAM = 5


def compare_decoding(
    contenders: list[Contender], data: Path, device: str, batches: int, rounds: int, batch_size: int
) -> list[dict[str, Any]]:
    """The models are untrained, so each batch is made to run for as many steps as its references have on average."""
    work, chosen = {}, []
    for contender in contenders:
        cfg = contender.config(data, device)
        cfg.generation.beam = BEAM
        task = tasks.setup_task(cfg.task)
        model = task.build_model(cfg.model).to(device)
        model.prepare_for_inference_(cfg)
        task.load_dataset("valid")
        dataset = task.dataset("valid")
        chosen = chosen or typical_batches(dataset, batches, batch_size)
        samples = [dataset.collater([dataset[index] for index in batch]) for batch in chosen]
        samples = utils.move_to_cuda(samples) if device == "cuda" else samples
        work[contender.name] = partial(_decode, task, task.build_generator([model], cfg.generation), model, samples)
    return rates(in_turns(work, device, rounds), sum(map(len, chosen)), "sentences/s")


def _decode(task: Any, generator: Any, model: Any, samples: list[dict[str, Any]]) -> None:
    for sample in samples:
        generator.min_len = generator.max_len_b = sample["ntokens"] // sample["nsentences"]
        task.inference_step(generator, [model], sample)
