"""An exported model on disk. It is a data-bin without text, with the models and the text settings beside it.

Version 2 adds `quantized` to model.json. With int8, each matrix outside `encoder.method.` is int8, and `NAME:steps`
has a factor for each of its rows. Older exports lack `search` and the members' fingerprints.
"""

import hashlib
import json
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from fairseq.dataclass.configs import FairseqConfig
from fairseq.models import BaseFairseqModel
from omegaconf import OmegaConf

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import FINGERPRINT_DIGITS, damaged, fingerprint_files, read_versioned_json
from fairseq_syntax.common.tensors.hardware import best_device
from fairseq_syntax.export.quantized import dequantized, quantized
from fairseq_syntax.model.architectures.model import our_model_class
from fairseq_syntax.model.architectures.options import ModelConfig, architecture, options_with_role
from fairseq_syntax.model.architectures.registry import check_known
from fairseq_syntax.model.kernels.packing import has_int8_products
from fairseq_syntax.model.option import Role
from fairseq_syntax.task.checks import checked_languages
from fairseq_syntax.task.config import SyntaxTranslationConfig
from fairseq_syntax.task.syntax_translation import SyntaxTranslationTask

FORMAT_VERSION = 2
DESCRIPTION = "model.json"
# fairseq's options that name a path on the training machine. A stock model's config holds them all.
FAIRSEQ_PATHS = (
    *("data", "user_dir", "path", "results_path", "plasma_path", "quantization_config_path", "distributed_init_method"),
    *("save_dir", "restore_file", "continue_once", "finetune_from_model", "ema_seed_model"),
    *("log_file", "tensorboard_logdir", "aim_repo", "encoder_embed_path", "decoder_embed_path"),
    *("bpe_codes", "bpe_merges", "bpe_vocab", "bpe_vocab_file", "gpt2_encoder_json", "gpt2_vocab_bpe"),
    *("sentencepiece_model", "sentencepiece_model_path"),
    *("lang_dict", "fixed_dictionary", "source_dict", "target_dict", "sampling_weights_from_file"),
)


@dataclass
class Member:
    config: ModelConfig
    model: BaseFairseqModel


def make_task(
    folder: Path,
    languages: tuple[str | None, str | None],
    paths: list[Path],
    cpu: bool,
    precision: str = "fp32",
    graphs: str = "auto",
) -> SyntaxTranslationTask:
    """Make the task as fairseq-generate would. `paths` name the members in its messages."""
    source, target = checked_languages([folder], languages)
    cfg = OmegaConf.structured(FairseqConfig)
    cfg.task = SyntaxTranslationConfig(
        data=str(folder), source_lang=source, target_lang=target, precision=precision, graphs=graphs
    )
    cfg.common.cpu, cfg.common_eval.path = cpu, DESCRIPTION  # any path tells the task that it decodes
    dictionaries = [
        SyntaxTranslationTask.load_dictionary(str(folder / f"dict.{side}.txt")) for side in (source, target)
    ]
    task = SyntaxTranslationTask(cfg.task, dictionaries[0], dictionaries[1], folder, paths)
    task.owns_process = False
    return task


def save_members(folder: Path, members: list[Member], search: dict[str, Any], quantize: str | None = None) -> None:
    """`search` has the defaults of the search options."""
    described = []
    for index, member in enumerate(members):
        # Copies, because safetensors refuses tied weights.
        weights = {name: weight.contiguous().clone() for name, weight in member.model.state_dict().items()}
        _weights_file(folder, index).write_bytes(safetensors.torch.save(quantized(weights) if quantize else weights))
        described.append(
            {
                "legacy": isinstance(member.config, Namespace),
                "config": _plain_settings(member.config),
                "fingerprint": fingerprint_files(_weights_file(folder, index)),
            }
        )
    content = {"format_version": FORMAT_VERSION, "members": described, "quantized": quantize, "search": search}
    (folder / DESCRIPTION).write_text(json.dumps(content, indent=1, default=str), encoding="utf-8")


def load_members(
    folder: Path, languages: tuple[str, str], cpu: bool, precision: str | None = None, graphs: str = "auto"
) -> tuple[SyntaxTranslationTask, list[BaseFairseqModel]]:
    """Return the task and its models. By default a quantized model multiplies in int8 where the device can."""
    description = read_versioned_json(folder / DESCRIPTION, FORMAT_VERSION)
    if precision is None:
        precision = "int8" if description.get("quantized") and has_int8_products(best_device(cpu)) else "fp32"
    try:
        configs = [
            Namespace(**member["config"]) if member["legacy"] else OmegaConf.create(member["config"])
            for member in description["members"]
        ]
    except (KeyError, TypeError):
        raise damaged(folder / DESCRIPTION) from None
    paths = [_weights_file(folder, index) for index in range(len(configs))]
    task, models = make_task(folder, languages, paths, cpu, precision, graphs), []
    for member, config, path in zip(description["members"], configs, paths, strict=True):
        weights = _checked_bytes(path, member.get("fingerprint"))
        check_known(config, folder)
        models.append(task.build_model(config, from_checkpoint=True))
        try:
            models[-1].load_state_dict(dequantized(safetensors.torch.load(weights)))
        except (safetensors.SafetensorError, RuntimeError, KeyError):
            raise _damaged_weights(path) from None
    return task, models


def stored_search(folder: Path) -> dict[str, Any]:
    """Return the export's defaults for the search options. Older exports have none."""
    search = read_versioned_json(folder / DESCRIPTION, FORMAT_VERSION).get("search", {})
    if not isinstance(search, dict):
        raise damaged(folder / DESCRIPTION)
    return search


def _checked_bytes(path: Path, fingerprint: str | None) -> bytes:
    """Read a member's weights. Older exports have no fingerprint to check them by."""
    content = path.read_bytes()
    if fingerprint not in (None, hashlib.sha256(content).hexdigest()[:FINGERPRINT_DIGITS]):
        raise _damaged_weights(path)
    return content


def _damaged_weights(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or another model's. Copy the folder again.")


def _plain_settings(config: ModelConfig) -> dict[str, Any]:
    """Return a config without local paths. A stock model's is a namespace of all the training's arguments."""
    is_legacy = isinstance(config, Namespace)
    settings: Any = vars(config) if is_legacy else OmegaConf.to_container(config, resolve=True, enum_to_str=True)
    paths = options_with_role(architecture(config), Role.PATH) if our_model_class(config) else FAIRSEQ_PATHS
    return {name: None if name in paths else value for name, value in settings.items()}


def _weights_file(folder: Path, index: int) -> Path:
    return folder / f"member{index}.safetensors"
