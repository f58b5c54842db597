"""The options that every architecture has, an architecture's defaults, and which options the user gave."""

import argparse
from contextlib import nullcontext
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from typing import Any, Optional

from fairseq.models import ARCH_MODEL_NAME_REGISTRY, MODEL_DATACLASS_REGISTRY
from omegaconf import DictConfig, open_dict

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.option import Role, option, role_of

FORMS = ("paper", "added")
ModelConfig = DictConfig | argparse.Namespace  # as fairseq hands it to a task, and saves it in a checkpoint
EMBEDDING_FILES = ("encoder_embed_path", "decoder_embed_path")
BOOKKEEPING = ("_name", "given_options", "base_fingerprint")  # fields of a config that are no options


@dataclass
class ModelOptions:
    syntax_form: str = option(
        "paper",
        "choose paper for the method as published, or added to start as the plain model and add the method to it",
    )
    addition_dropout: float = option(0.3, "apply this much dropout to what the added form adds", role=Role.TRAINING)
    targets_weight: float = option(
        0.0, "also train the encoder to name each token's head and relation, with this weight on that loss"
    )
    targets_layer: str = option(
        "dependency", "read the trees for --targets-weight from this layer of the training split", role=Role.TARGETS
    )
    objective_warmup: Optional[int] = option(
        None,
        "raise the weight of tree targets, and of a method's own losses, from 0 over this many updates; "
        "the default is 400 for a recurrent model without --base-model, and otherwise 0, which is no warm-up",
        role=Role.TRAINING,
    )
    base_model: Optional[str] = option(
        None,
        "take the backbone, its sizes and its weights from this trained baseline or stock Transformer, "
        "or from the model hf:NAME_OR_FOLDER of transformers",
        role=Role.PATH,
    )
    freeze_base: bool = option(False, "leave the weights of --base-model as they are, and train the addition alone")
    encoder_embed_path: Optional[str] = option(
        None, "start the source embeddings from this word2vec, fastText or GloVe text file", role=Role.PATH
    )
    decoder_embed_path: Optional[str] = option(
        None, "start the target embeddings from this word2vec, fastText or GloVe text file", role=Role.PATH
    )
    given_options: str = option("", argparse.SUPPRESS)  # see `note_given_options`
    base_fingerprint: str = option("", argparse.SUPPRESS)  # of the file that --base-model named at the start


def _config_class(arch: str) -> Any:
    return MODEL_DATACLASS_REGISTRY.get(ARCH_MODEL_NAME_REGISTRY.get(arch), object)


def _options(arch: str) -> list[Field]:
    """Return the fields of an architecture's options. A stock model has none here."""
    config_class = _config_class(arch)
    is_ours = issubclass(config_class, ModelOptions)
    return [field for field in fields(config_class) if field.name not in BOOKKEEPING] if is_ours else []


def defaults_of(arch: str, form: str | None) -> dict[str, Any]:
    """Return each option's value when the user gives nothing but this --syntax-form. None is the architecture's own."""
    options = _options(arch)
    defaults = {field.name: _default(field) for field in options}
    if form and options:
        defaults["syntax_form"] = form
    if defaults.get("syntax_form") == "added":
        defaults |= {field.name: added for field in options if (added := field.metadata.get("added")) is not None}
    return defaults


def options_with_role(arch: str, role: Role) -> dict[str, Any]:
    """Return the name and the default of each of an architecture's options that has this role."""
    defaults = defaults_of(arch, None)
    return {field.name: defaults[field.name] for field in _options(arch) if role_of(field) is role}


def placeholders(arch: str) -> dict[str, Any]:
    """Return, for each option that has one, the value that a resumed run may replace."""
    declared = {field.name: field.metadata.get("placeholder") for field in _options(arch)}
    return {name: value for name, value in declared.items() if value is not None}


def _default(field: Field) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


def note_given_options(config: ModelConfig) -> None:
    """Record which model options the user gave. Call it before the defaults are filled in; later calls do nothing."""
    if _has(config, "given_options"):
        return
    arch = architecture(config)
    names = [field.name for field in _options(arch)]
    if isinstance(config, DictConfig) and (unknown := {*map(str, config)} - {*names, *BOOKKEEPING}):
        raise InputError(f"{arch} has no option {min(unknown)}. fairseq-train --arch {arch} --help lists its options.")
    update(config, {"given_options": " ".join(name for name in names if _has(config, name))})


def _has(config: Any, name: str) -> bool:
    return name in (config.keys() if isinstance(config, DictConfig) else vars(config))


def architecture(config: Any) -> str:
    return getattr(config, "_name", None) or config.arch


def default(config: Any, name: str) -> Any:
    """Return the default that the config's architecture has for an option."""
    config_class = config if is_dataclass(config) else _config_class(architecture(config))
    return _default(config_class.__dataclass_fields__[name])


def setting(config: Any, name: str) -> Any:
    """Return an option's value, or its default if a config from Hydra or an earlier release lacks it."""
    return getattr(config, name) if _has(config, name) else default(config, name)


def was_given(config: ModelConfig, name: str) -> bool:
    """Tell whether the user gave an option.

    One that a program set after the record was made counts too, if it is not at its default.
    """
    return name in setting(config, "given_options").split() or setting(config, name) != default(config, name)


def update(config: ModelConfig, values: dict[str, Any]) -> None:
    with open_dict(config) if isinstance(config, DictConfig) else nullcontext():
        for name, value in values.items():
            setattr(config, name, value)


def as_flag(name: str, value: object) -> str:
    """Write a setting as a flag, for use in a message."""
    flag = "--" + name.replace("_", "-")
    return flag if value is True else f"no {flag}" if value is False or value is None else f"{flag} {value}"
