"""Who is compared with whom, and the flags of each."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from fairseq import options, tasks, utils
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.models import MODEL_DATACLASS_REGISTRY
from fairseq.trainer import Trainer

from fairseq_syntax.common.tensors.hardware import has_native_bfloat16
from fairseq_syntax.model.architectures.registry import ARCHITECTURES

COMMON = "--lr 0.0005 --clip-norm 5 --label-smoothing 0.1 --share-decoder-input-output-embed --max-update 100000"
PLAIN = "--optimizer adam --criterion label_smoothed_cross_entropy"
FUSED = "--optimizer fused_adam --criterion fused_label_smoothed_cross_entropy"
MAIN_MODELS = ("lstm_sawr", "transformer_sawr", "tree_gru", "forest_soa")
GROUP = 6  # at paper size, a model with its gradients and optimizer takes over 1 GB


@dataclass(frozen=True)
class Contender:
    name: str
    flags: str

    def config(self, data: Path, device: str) -> Any:
        flags = [str(data), *shlex.split(f"{COMMON} {self.flags}"), "--distributed-world-size", "1"]
        arguments = options.parse_args_and_arch(options.get_training_parser(), flags + ["--cpu"] * (device == "cpu"))
        return convert_namespace_to_omegaconf(arguments)

    def trainer(self, data: Path, device: str) -> Trainer:
        """What fairseq-train builds, with its training data loaded."""
        cfg = self.config(data, device)
        utils.set_torch_seed(cfg.common.seed)
        task = tasks.setup_task(cfg.task)
        model = task.build_model(cfg.model)
        task.load_dataset("train")
        return Trainer(cfg, task, model, task.build_criterion(cfg.criterion))


def ours(arch: str, flags: str = "") -> Contender:
    """A kernel that fails its check is an error, so that the plain path is never timed in its place."""
    return Contender(
        f"{arch} {flags}".strip(), f"--task syntax_translation --arch {arch} {FUSED} --kernels fused {flags}"
    )


def stock(arch: str, flags: str = "") -> Contender:
    """fairseq's own model with the layers, widths and dropout of our baseline `arch`."""
    config, backbone = MODEL_DATACLASS_REGISTRY[arch](), arch.partition("_")[0]
    shared = ["embed_dim", "layers"] + (["hidden_size"] if backbone == "lstm" else ["attention_heads", "ffn_embed_dim"])
    names = ["dropout", *(f"{side}_{name}" for side in ("encoder", "decoder") for name in shared)]
    names += ["decoder_out_embed_dim", "decoder_dropout_out"] * (backbone == "lstm")
    sizes = " ".join(f"--{name.replace('_', '-')} {getattr(config, name)}" for name in names)
    sizes += " --encoder-bidirectional" * (backbone == "lstm")
    return Contender(f"stock {backbone} {flags}".strip(), f"--arch {backbone} {sizes} {PLAIN} {flags}")


def against_stock(backbone: str, small: bool, device: str) -> list[Contender]:
    """The peer comes first, and ratios are to it."""
    arch = f"{backbone}_baseline" + "_small" * small
    found = [stock(arch), ours(arch)]
    if has_native_bfloat16(torch.device(device)):
        found += [ours(arch, "--precision auto")]
    if device == "cuda":
        found += [stock(arch, "--fp16"), stock(arch, "--amp"), ours(arch, "--fp16"), ours(arch, "--kernels plain")]
    return found


def methods(backbone: str, precision: str, flags: str = "", small: bool = False) -> list[list[Contender]]:
    """Groups that fit in memory, the main models' first. The baseline comes first in each, and ratios are to it."""

    def contender(arch: str, own_flags: str = "") -> Contender:
        return ours(arch + "_small" * small, " ".join(filter(None, [f"--precision {precision}", flags, own_flags])))

    baseline, *rest = ARCHITECTURES[backbone]
    main = [contender(arch) for arch in rest if arch in MAIN_MODELS]
    others = [contender(arch) for arch in rest if arch not in MAIN_MODELS]
    others += [contender("bidirectional_tree", "--tree-coverage")] * (backbone == "lstm")
    groups = [main] + [others[start : start + GROUP] for start in range(0, len(others), GROUP)]
    return [[contender(baseline), *group] for group in groups]
