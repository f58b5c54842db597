"""With --base-model, a trained model without syntax gives the backbone, its sizes and its weights."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils
from fairseq.models import ARCH_MODEL_NAME_REGISTRY
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.hugging_face.hub import PREFIX, is_pretrained, model_files
from fairseq_syntax.common.storage import fingerprint_files
from fairseq_syntax.model.architectures.model import SyntaxModel, our_model_class
from fairseq_syntax.model.architectures.options import (
    EMBEDDING_FILES,
    ModelConfig,
    architecture,
    as_flag,
    options_with_role,
    setting,
    update,
    was_given,
)
from fairseq_syntax.model.backbones.base import Backbone
from fairseq_syntax.model.backbones.transformer import TRANSFORMER
from fairseq_syntax.model.option import Role
from fairseq_syntax.model.parts.revision import opt_outs
from fairseq_syntax.model.start.dictionaries import check_base_dictionaries
from fairseq_syntax.model.start.pretrained import for_our_languages, read_pretrained
from fairseq_syntax.model.start.stock import STOCK_TRANSFORMERS, build_stock, stock_settings, stock_weights


@dataclass
class BaseModel:
    path: Path
    backbone: Backbone
    settings: dict[str, Any]  # one for each field of the backbone's config
    weights: dict[str, Tensor]  # under our names

    @classmethod
    def read(cls, path: Path, task: TranslationTask) -> "BaseModel":
        if is_pretrained(path):
            return cls(path, TRANSFORMER, *read_pretrained(path, task))
        checkpoint, ours = read_base_checkpoint(path)
        config, weights = checkpoint["cfg"].model, checkpoint["model"]
        check_base_dictionaries(checkpoint, task, path)
        if ours:
            return cls(path, ours.backbone, for_our_languages(backbone_settings(config, ours.backbone), task), weights)
        stock = build_stock(config, weights, task, path)
        return cls(path, TRANSFORMER, stock_settings(stock), stock_weights(stock))

    def shape(self, config: ModelConfig, model_class: type[SyntaxModel]) -> None:
        """Write the base's settings into the new model's config.

        The user may change only those that concern training.
        """
        if model_class.backbone is not self.backbone:
            kind, prefix = ("a Transformer", "with") if self.backbone is TRANSFORMER else ("recurrent", "without")
            raise InputError(
                f"{self.path} is {kind}, and {architecture(config)} is not. Choose an --arch {prefix} transformer_."
            )
        if was_given(config, "syntax_form") and config.syntax_form != "added":
            raise InputError(f"--base-model needs the added form. Leave out --syntax-form {config.syntax_form}.")
        for name in EMBEDDING_FILES:
            if value := setting(config, name):
                raise InputError(f"--base-model brings its own embeddings. Leave out {as_flag(name, value)}.")
        given = {name: setting(config, name) for name in self.settings if was_given(config, name)}
        may_differ = options_with_role(architecture(config), Role.TRAINING)
        for name, value in given.items():
            if value != self.settings[name] and name not in may_differ:
                raise InputError(
                    f"{self.path} has {as_flag(name, self.settings[name])}, and the base model decides that. "
                    f"Leave out {as_flag(name, value).removeprefix('no ')}."
                )
        update(config, self.settings | given | {"syntax_form": "added"})

    def load_into(self, model: SyntaxModel) -> None:
        weights = {name: weight for name, weight in self.weights.items() if SyntaxModel.is_base_weight(name)}
        weights |= {name: weight for name, weight in model.state_dict().items() if not SyntaxModel.is_base_weight(name)}
        model.load_state_dict(weights)
        model.resolved |= opt_outs(model, weights)


def read_base_checkpoint(path: Path) -> tuple[dict[str, Any], type[SyntaxModel] | None]:
    """Return a checkpoint that can serve as a base, and its class, which is None for a stock model."""
    _check_is_checkpoint(path)
    checkpoint = checkpoint_utils.load_checkpoint_to_cpu(str(path))
    ours = our_model_class(checkpoint["cfg"].model)
    _check_kind(architecture(checkpoint["cfg"].model), ours, path)
    return checkpoint, ours


def _check_is_checkpoint(path: Path) -> None:
    for folder in (folder for folder in (path, path.parent) if (folder / "config.json").is_file()):
        if folder == path or path.suffix in (".safetensors", ".bin", ".json"):
            raise InputError(f"{folder} holds a model of transformers. Give --base-model {PREFIX}{folder}")
    if not path.is_file():
        raise InputError(
            f"{path}: no such file. Give --base-model a checkpoint that fairseq-train wrote, "
            f"or {PREFIX}NAME for a model of transformers."
        )


def fingerprint_base(path: Path) -> str:
    return fingerprint_files(*model_files(path) if is_pretrained(path) else [path])


def backbone_settings(config: ModelConfig, backbone: Backbone) -> dict[str, Any]:
    """Return the backbone's settings from the config of one of our models."""
    settings = {field.name: setting(config, field.name) for field in fields(backbone.config)}
    settings["share_decoder_input_output_embed"] |= settings["share_all_embeddings"]
    return settings


def _check_kind(arch: str, ours: type[SyntaxModel] | None, path: Path) -> None:
    if ours and not ours.method_class.translates_as_the_baseline():
        raise InputError(
            f"{path} is a {arch} model, which has syntax already. Give --base-model one without, "
            "or go on from this one with --finetune-from-model."
        )
    if ARCH_MODEL_NAME_REGISTRY.get(arch) == "lstm":
        raise InputError(
            f"{path} is a stock lstm, whose decoder starts from other states and is fed another vector than ours, so "
            "its weights do not carry over. Train --arch lstm_baseline as the base, or use a stock Transformer."
        )
    if not ours and ARCH_MODEL_NAME_REGISTRY.get(arch) not in STOCK_TRANSFORMERS:
        raise InputError(
            f"{path} is a {arch} model. Give --base-model a stock transformer, transformer_baseline or lstm_baseline."
        )
