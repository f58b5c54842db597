"""The same weights and sentences on the CPU and on another device. Each figure is a relative error."""

import logging
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from fairseq import utils
from fairseq.logging import metrics
from torch.nn.utils import parameters_to_vector

from benchmarks.speed.contenders import ARCHITECTURES, Contender, ours
from benchmarks.speed.training import typical_batches
from fairseq_syntax.common.cuda_graphs.replays import GraphsSetting, Replays
from fairseq_syntax.syntax.data_bin.manifest import WORDS
from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.data_bin.records import unpack_strings

UPDATES = 10  # so that each input matters to the output
SENTENCES = 16
HALF_PRECISIONS = {"bf16": "--precision bf16", "fp16": "--fp16 --fp16-init-scale 1", "amp": "--amp --fp16-init-scale 1"}
TOLERANCES = {"loss": 1e-4, "gradients": 1e-3, "translations": 1e-3, "other trees": 0.02, "waits": 0}
# Of the weights' change. Adam magnifies the noise in small gradients, and no change at all would score 1.
TOLERANCES |= dict.fromkeys(HALF_PRECISIONS, 0.5) | {"fp16 translations": 0.02, "graphs": 0.02, "broken draws": 0}
VARIANTS = [(arch, "") for backbone in ARCHITECTURES.values() for arch in backbone] + [
    ("lstm_baseline", "--rnn-cell gru"),
    ("lstm_baseline", "--decoder-layers 2"),
    ("lstm_baseline", "--no-input-feeding"),
    ("lstm_sawr", "--live-parser --mix-parser-layers"),
    ("tree_gru", "--syntax-form added"),
    ("transformer_forest_soa", "--syntax-form added --encoder-normalize-before --decoder-normalize-before"),
]


def run_check(check: partial) -> dict[str, Any] | None:
    """Return the check's row, or None if it crashed. This may be a new process, with a log of its own to quieten."""
    disabled = logging.root.manager.disable
    logging.disable(logging.INFO)
    try:
        # By default cuDNN rounds float32 to ten bits.
        with (
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
            warnings.catch_warnings(action="ignore", category=FutureWarning),
        ):
            return check()
    except Exception:
        logging.exception("%s crashed", check.args[:2])
        return None
    finally:
        logging.disable(disabled)


def failures(row: dict[str, Any]) -> list[str]:
    """A NaN fails too."""
    return [name for name, most in TOLERANCES.items() if name in row and not row[name] <= most]


def compare_model(
    arch: str, flags: str, data: Path, device: str, precisions: list[str], sizes: str = ""
) -> dict[str, Any]:
    """The tested model trains first, which switches its kernels on. The reference never does, and stays plain."""
    warmup = f"--objective-warmup {UPDATES}"  # so that it ends with an objective's full weight, as the reference has
    contender = ours(f"{arch}_small", f"{flags} {sizes} {warmup}" + " --graphs on" * (device == "cuda"))
    tested, reference = (_without_dropout(contender.trainer(data, place)) for place in (device, "cpu"))
    dataset = tested.task.dataset("train")
    samples = [dataset.collater([dataset[i] for i in batch]) for batch in typical_batches(dataset, UPDATES, SENTENCES)]
    change = _train(tested, samples)
    reference.model.train().load_state_dict(tested.model.state_dict())

    moved = utils.apply_to_sample(lambda tensor: tensor.to(device), samples[-1])
    (loss, gradients), (cpu_loss, cpu_gradients) = _differentiate(tested, moved), _differentiate(reference, samples[-1])
    row = {"model": f"{arch} {flags}".strip(), "loss": _error(loss, cpu_loss)}
    row["gradients"] = _error(gradients, cpu_gradients)
    best, cpu_best = _translate(tested, moved), _translate(reference, samples[-1])
    row["translations"] = max(_error(a["score"], b["score"]) for a, b in zip(best, cpu_best, strict=True))
    row["other words"] = sum(a["tokens"].tolist() != b["tokens"].tolist() for a, b in zip(best, cpu_best, strict=True))
    if device == "cuda":
        torch.nn.Module.train(tested.get_model())  # with dropout, which must not wait for the device either
        row["waits"] = count_waits(tested, moved)
        row["graphs"] = _error(*(_train_from_loader(contender, mode, data) for mode in ("on", "off")))
    for name in precisions:
        half = replace(contender, flags=f"{contender.flags} {HALF_PRECISIONS[name]}")
        trainer = _without_dropout(half.trainer(data, device))
        row[name] = _error(_train(trainer, samples), change)
        if name == "fp16":  # the search's masks and caches are narrow too
            trainer.model.load_state_dict(tested.model.state_dict())
            pairs = zip(_translate(trainer, moved), cpu_best, strict=True)
            row["fp16 translations"] = max(_error(a["score"], b["score"]) for a, b in pairs)
    return row


def compare_parser(kind: str, data: Path, device: str) -> dict[str, Any]:
    data_bin = DataBin.prepared(data)
    store, parser = data_bin.store("valid", WORDS), data_bin.parser(data_bin.manifest.parsers[kind])
    sentences = [unpack_strings(store[index]["words"]) for index in range(min(len(store), 200))]
    on_cpu, on_device = (list(map(_shape, parser.to(place).parse(sentences))) for place in ("cpu", device))
    return {"parser": kind, "other trees": sum(a != b for a, b in zip(on_cpu, on_device, strict=True)) / len(sentences)}


def _shape(tree: Any) -> tuple:
    return (tree.heads, tree.relations) if hasattr(tree, "heads") else tuple(tree.nodes)


def _without_dropout(trainer: Any) -> Any:
    """Whatever a method draws at random stays off. Only cuDNN's layers train, since it refuses gradients otherwise."""
    model = trainer.get_model()

    def set_mode(mode: bool = True) -> torch.nn.Module:
        for module in model.modules():
            module.training = mode and isinstance(module, torch.nn.RNNBase)
        return model

    model.train = set_mode
    return trainer


def _train(trainer: Any, samples: Iterable[dict[str, Any]]) -> torch.Tensor:
    """How the weights changed."""
    before = parameters_to_vector(trainer.model.parameters()).detach().float().cpu()
    for sample in samples:
        with metrics.aggregate("train_inner"):
            trainer.train_step([sample], raise_oom=True)
    return parameters_to_vector(trainer.model.parameters()).detach().float().cpu() - before


def _train_from_loader(contender: Contender, graphs: str, data: Path) -> torch.Tensor:
    """How the weights changed in the first updates of an epoch. With a large epsilon, Adam magnifies no rounding."""
    flags = f"{contender.flags} --graphs {graphs} --batch-size {SENTENCES} --num-workers 0 --adam-eps 0.01"
    trainer = _without_dropout(replace(contender, flags=flags).trainer(data, "cuda"))
    return _train(trainer, islice(trainer.get_train_iterator(1, load_dataset=False).next_epoch_itr(), UPDATES))


def recover_from_a_failed_capture(subject: str, device: str) -> dict[str, Any]:
    """After CUDA has given a capture up, dropout and further captures must still work."""
    ones, replays = torch.ones(64, device=device), Replays(subject, GraphsSetting("auto"))
    captured = replays.capture("a wait", lambda: F.dropout(ones).sum().item())
    dropped, later = F.dropout(ones), Replays(subject, GraphsSetting("on"))
    for _ in range(3):
        later.run("dropout", lambda: dropped.copy_(F.dropout(ones)), lambda: [(dropped, 0)])
    return {"check": subject, "broken draws": captured + (dropped.cpu().unique().tolist() != [0, 2])}


def _differentiate(trainer: Any, sample: dict[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
    weights = [weight for weight in trainer.model.parameters() if weight.requires_grad]
    loss = trainer.criterion(trainer.model, sample)[0]
    return loss.detach(), torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, weights)])


def count_waits(trainer: Any, sample: dict[str, Any]) -> int:
    """How often a forward and a backward pass make the host wait for the GPU. The log says where."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            _differentiate(trainer, sample)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    waits = [warning for warning in caught if "called a synchronizing" in str(warning.message)]
    for wait in waits:
        logging.warning("the host waits for the GPU at %s:%d", wait.filename, wait.lineno)
    return len(waits)


def _translate(trainer: Any, sample: dict[str, Any]) -> list[dict[str, torch.Tensor]]:
    trainer.cfg.generation.max_len_b = 12
    models = [trainer.model.eval()]
    generator = trainer.task.build_generator(models, trainer.cfg.generation)
    return [hypotheses[0] for hypotheses in trainer.task.inference_step(generator, models, sample)]


def _error(found: torch.Tensor, expected: torch.Tensor) -> float:
    return ((found.cpu() - expected).norm() / expected.norm()).item()
