"""Every setting of a training, as fairseq will take it from the config files, the overrides and the defaults."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from fairseq.dataclass.configs import FairseqConfig
from fairseq.models import ARCH_MODEL_NAME_REGISTRY, ARCH_MODEL_REGISTRY, MODEL_DATACLASS_REGISTRY
from fairseq.registry import REGISTRIES
from fairseq.tasks import TASK_DATACLASS_REGISTRY, TASK_REGISTRY
from hydra.experimental import compose, initialize_config_dir
from omegaconf import DictConfig, OmegaConf

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.contents import real_place
from fairseq_syntax.experiment.settings.overrides import REMOVED
from fairseq_syntax.model.architectures.options import defaults_of, options_with_role
from fairseq_syntax.model.option import Role

Settings = dict[str, Any]  # by their whole keys, such as model.dropout
GROUPS = {group.name: group.default for group in fields(FairseqConfig) if group.name != "_name"}
# fairseq's own settings that name an input. Ours say so on their fields.
PATHS_OF_FAIRSEQ = (
    *("checkpoint.restore_file", "checkpoint.continue_once", "checkpoint.finetune_from_model"),
    *("common.quantization_config_path", "ema.ema_seed_model", "model.encoder_embed_path", "model.decoder_embed_path"),
)
OWN_LAST_CHECKPOINT = "checkpoint_last.pt"  # as checkpoint.restore_file, fairseq looks for it in the model's folder


def composed(folder: Path, name: str, choices: tuple[str, ...]) -> Settings:
    """What the config `name` and the chosen files say. With fairseq's defaults among them, Hydra would take seconds."""
    with initialize_config_dir(str(folder)):
        config = compose(name, list(choices))
    return dict(flattened(OmegaConf.to_container(config, enum_to_str=True)))  # type: ignore[arg-type]


def flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def is_known_to_hydra(key: str, configured: Settings) -> bool:
    """It knows the keys of the config files, and all those of the groups that are the same in every training."""
    return key in configured or is_dataclass(GROUPS.get(key.partition(".")[0]))


def with_defaults(given: Settings) -> Settings:
    """Add every group's defaults. Those of the model, the optimizer and the like go by the `_name` that is given."""
    given = {key: _from_environment(value) for key, value in given.items() if value is not REMOVED}
    defaults: Settings = {}
    for group in GROUPS:
        if group == "model":
            defaults |= dict(flattened(_model_defaults(given), "model."))
        elif config_class := _config_class(group, given):
            defaults |= dict(flattened(_defaults(config_class), f"{group}."))
    return defaults | given


def _from_environment(value: Any) -> Any:
    """Hydra's ${env:NAME}. Its other references lead to settings, which count by themselves."""
    return OmegaConf.create({"value": value}).value if isinstance(value, str) and "${env:" in value else value


def _model_defaults(given: Settings) -> Settings:
    arch, has_base = given["model._name"], bool(given.get("model.base_model"))
    defaults = defaults_of(arch, "added" if has_base else given.get("model.syntax_form"))
    if has_base and defaults:  # the base model gives the backbone's settings in place of these
        for option in fields(ARCH_MODEL_REGISTRY[arch].backbone.config):
            del defaults[option.name]
    return defaults


def _config_class(group: str, settings: Settings) -> type | None:
    if is_dataclass(GROUPS[group]):
        return type(GROUPS[group])
    name = settings.get(f"{group}._name")
    if group == "model":
        return MODEL_DATACLASS_REGISTRY.get(ARCH_MODEL_NAME_REGISTRY.get(name, name))
    return (TASK_DATACLASS_REGISTRY if group == "task" else REGISTRIES[group]["dataclass_registry"]).get(name)


def _names_in(group: str) -> Container[str]:
    registries = {"model": ARCH_MODEL_REGISTRY, "task": TASK_REGISTRY}
    return REGISTRIES[group]["registry"] if group in REGISTRIES else registries.get(group, ())


@cache
def _defaults(config_class: type) -> Settings:
    return {name: value if _is_plain(value) else repr(value) for name, value in vars(config_class()).items()}


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, str | int | float | list | tuple)


@cache
def _schema(config_class: type) -> DictConfig:
    return OmegaConf.structured(config_class)


def check_group(group: str, settings: Settings, keys: list[str]) -> None:
    """Raise OmegaConf's error for any of these keys that the group lacks, or whose value has a wrong type."""
    if group not in GROUPS:
        raise InputError(f"fairseq's config has no group {group}. It has {', '.join(sorted(GROUPS))}.")
    if (name := settings.get(f"{group}._name")) and name not in _names_in(group):
        raise InputError(f"{group}._name={name}: fairseq knows no such {group}. Check the name and --user-dir.")
    config_class = _config_class(group, settings)
    for key in keys if config_class else ():
        if settings[key] is not REMOVED:
            OmegaConf.update(_schema(config_class), key.removeprefix(f"{group}."), settings[key], merge=False)


def paths_in(settings: Settings) -> dict[str, Path]:
    """The settings that name a file or a folder.

    A training runs in its model's folder. So a setting that is not declared as a path can name one only in full.
    """
    own = [f"model.{name}" for name in options_with_role(settings["model._name"], Role.PATH)]
    texts = {key: value for key, value in settings.items() if isinstance(value, str) and value}
    if texts.get("checkpoint.restore_file") == OWN_LAST_CHECKPOINT:
        del texts["checkpoint.restore_file"]
    return {
        key: real_place(Path(text))
        for key, text in texts.items()
        if key in (*own, *PATHS_OF_FAIRSEQ) or (text.startswith("/") and text != "/" and Path(text).exists())
    }
