"""Registers a method on both backbones, at full size and as `_small` presets."""

from dataclasses import fields, make_dataclass
from typing import Any, get_type_hints

from fairseq.dataclass import FairseqDataclass
from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_REGISTRY, register_model
from hydra.core.config_store import ConfigStore

from fairseq_syntax.errors import InputError
from fairseq_syntax.models import presets
from fairseq_syntax.models.model import SyntaxModel
from fairseq_syntax.models.options import ModelConfig, ModelOptions, architecture, note_given_options
from fairseq_syntax.modules.backbones.base import Backbone
from fairseq_syntax.modules.backbones.recurrent import RECURRENT
from fairseq_syntax.modules.backbones.transformer import TRANSFORMER, TransformerVariants
from fairseq_syntax.modules.method import Method, option

ARCHITECTURES: dict[str, list[str]] = {"lstm": [], "transformer": []}  # at full size, by backbone
# A method that was written before these options existed may have one of their names. It keeps that flag.
YIELDING = {field.name for config in (ModelOptions, TransformerVariants) for field in fields(config)}


def register_method(method: type[Method], recurrent: str | None, transformer: str | None) -> None:
    """Make a method available to --arch on both backbones.

    `recurrent` and `transformer` are the architectures' names. Give None for a backbone that the method cannot use.
    """
    tuned = presets.small_recurrent(method)
    rate = tuned.pop(presets.RATE, None)
    for name, kind, backbone in ((recurrent, "lstm", RECURRENT), (transformer, "transformer", TRANSFORMER)):
        if name:
            ARCHITECTURES[kind].append(name)
            form = {"syntax_form": "added"} if method.default_form == "added" else {}
            _register(name, method, backbone, form)
            _register(f"{name}_small", method, backbone, form | backbone.small | (tuned if kind == "lstm" else {}))
    # Hydra's +tuned=ARCH sets the tuned learning rate.
    if recurrent:
        node = {"optimization": {"lr": [rate]}} if rate else {}
        ConfigStore.instance().store(f"{recurrent}_small", node, group="tuned", package="_global_")


def _register(name: str, method: type[Method], backbone: Backbone, defaults: dict[str, Any]) -> None:
    # Hydra knows only models with a dataclass, so each preset is a model with its own.
    title = name.title().replace("_", "")
    ours = {field.name: field for field in (*fields(ModelOptions), *fields(backbone.config))}
    own = {field.name: field for field in fields(method.Config)}
    if clashing := (ours.keys() & own.keys()) - YIELDING:
        raise ValueError(
            f"{method.__name__}.Config has {min(clashing)}, which is the backbone's. Give it another name."
        )
    shadowed = {option_name: ours[option_name].default for option_name in ours.keys() & own.keys()}
    bases = (method.Config, ModelOptions, backbone.config)
    # fairseq cannot read annotations in quotes, so those fields are declared again too.
    types = {key: hint for base in bases[::-1] for key, hint in get_type_hints(base).items()}
    changed = [
        (field.name, types[field.name], option(defaults.get(field.name, field.default), field.metadata.get("help", "")))
        for field in (ours | own).values()
        if field.name in defaults or isinstance(field.type, str)
    ]
    config = make_dataclass(f"{title}Config", changed, bases=(*bases, FairseqDataclass))
    model = type(f"{title}Model", (SyntaxModel,), {"method_class": method, "backbone": backbone, "shadowed": shadowed})
    for made in (config, model):  # so that pickle finds them
        made.__module__ = __name__
        globals()[made.__name__] = made
    register_model(name, dataclass=config)(model)
    ARCH_CONFIG_REGISTRY[name] = note_given_options


def check_known(config: ModelConfig, origin: object) -> None:
    """Raise an error unless a stored model's architecture is registered."""
    if (name := architecture(config)) not in ARCH_MODEL_REGISTRY:
        raise InputError(f"{origin} is a {name} model, which is unknown here. Give its package with --user-dir.")
