"""Registers a method on both backbones, at full size and as `_small` presets."""

from dataclasses import fields, make_dataclass
from typing import Any, Optional, get_type_hints

from fairseq.dataclass import FairseqDataclass
from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_REGISTRY, register_model
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.architectures.model import SyntaxModel
from fairseq_syntax.model.architectures.options import ModelConfig, ModelOptions, architecture, note_given_options
from fairseq_syntax.model.backbones.base import Backbone
from fairseq_syntax.model.backbones.recurrent import RECURRENT
from fairseq_syntax.model.backbones.transformer import TRANSFORMER
from fairseq_syntax.model.method import Method
from fairseq_syntax.model.option import Role, declared_again, role_of

ARCHITECTURES: dict[str, list[str]] = {"lstm": [], "transformer": []}  # at full size, by backbone
_TUNED_RATES: dict[str, float | None] = {}


def register_method(method: type[Method], recurrent: str | None, transformer: str | None, **defaults: Any) -> None:
    """Make a method available to --arch on both backbones.

    `recurrent` and `transformer` are the architectures' names. Give None for a backbone that the method cannot use.
    Further arguments give options other defaults in these architectures.
    """
    _check_names(method, [backbone for name, backbone in ((recurrent, RECURRENT), (transformer, TRANSFORMER)) if name])
    tuned = small_recurrent_defaults(method)
    for name, kind, backbone in ((recurrent, "lstm", RECURRENT), (transformer, "transformer", TRANSFORMER)):
        if name:
            ARCHITECTURES[kind].append(name)
            own = ({"syntax_form": "added"} if method.default_form == "added" else {}) | defaults
            _register(name, method, backbone, own)
            _register(f"{name}_small", method, backbone, backbone.small | (tuned if kind == "lstm" else {}) | own)
    if recurrent:
        rate = _TUNED_RATES[f"{recurrent}_small"] = method.small_recurrent_rate
        node = {"optimization": {"lr": [rate]}} if rate else {}
        ConfigStore.instance().store(f"{recurrent}_small", node, group="tuned", package="_global_")


def small_recurrent_defaults(method: type[Method]) -> dict[str, Any]:
    """Return the defaults of a method's own options that its recurrent `_small` preset changes."""
    values = {field.name: field.metadata.get("small_recurrent") for field in fields(method.Config)}
    return {name: value for name, value in values.items() if value is not None}


def tuned_rate(arch: str) -> float | None:
    """Return the learning rate that Hydra's `+tuned=ARCH` sets. Only a recurrent `_small` preset can have one."""
    return _TUNED_RATES.get(arch)


def _check_names(method: type[Method], backbones: list[Backbone]) -> None:
    own = {field.name for field in fields(method.Config)}
    owners = [(ModelOptions, "every architecture's"), *((backbone.config, "the backbone's") for backbone in backbones)]
    for config, owner in owners:
        if clashing := own & {field.name for field in fields(config)}:
            raise InputError(f"{method.__name__}.Config has {min(clashing)}, which is {owner}. Give it another name.")


def _register(name: str, method: type[Method], backbone: Backbone, defaults: dict[str, Any]) -> None:
    # Hydra knows only models with a dataclass, so each preset is a model with its own.
    title = name.title().replace("_", "")
    bases = (method.Config, ModelOptions, backbone.config)
    declared = []
    for base in bases[::-1]:
        types = get_type_hints(base)  # fairseq cannot read annotations in quotes
        for field in map(declared_again, fields(base)):
            field.default = defaults.get(field.name, field.default)
            is_erased = role_of(field) is Role.PATH  # by an export
            declared.append((field.name, Optional[types[field.name]] if is_erased else types[field.name], field))
    config = make_dataclass(f"{title}Config", declared, bases=(*bases, FairseqDataclass))
    model = type(f"{title}Model", (SyntaxModel,), {"method_class": method, "backbone": backbone})
    for made in (config, model):  # so that pickle finds them
        made.__module__ = __name__
        globals()[made.__name__] = made
    register_model(name, dataclass=config)(model)
    ARCH_CONFIG_REGISTRY[name] = note_given_options  # which is called before the defaults are filled in
    # fairseq gives Hydra's model=ARCH every default, which would replace the values in the user's config file and
    # hide which ones were given. So it gets the name alone, and stays open for overrides such as model.dropout=0.1.
    node = OmegaConf.create({"_name": name})
    OmegaConf.set_struct(node, False)
    ConfigStore.instance().store(name, node, group="model")


def check_known(config: ModelConfig, origin: object) -> None:
    """Raise an error unless a stored model's architecture is registered."""
    if (name := architecture(config)) not in ARCH_MODEL_REGISTRY:
        raise InputError(f"{origin} is a {name} model, which is unknown here. Give its package with --user-dir.")
