"""Registers a method on both backbones, at full size and as `_small` presets."""

from dataclasses import fields, make_dataclass
from typing import Any, get_type_hints

from fairseq.dataclass import FairseqDataclass
from fairseq.models import ARCH_MODEL_REGISTRY, register_model

from fairseq_syntax.errors import InputError
from fairseq_syntax.models.model import SyntaxModel
from fairseq_syntax.modules.backbones.base import Backbone
from fairseq_syntax.modules.backbones.recurrent import RECURRENT
from fairseq_syntax.modules.backbones.transformer import TRANSFORMER
from fairseq_syntax.modules.method import Method, option

ARCHITECTURES: dict[str, list[str]] = {"lstm": [], "transformer": []}  # at full size, by backbone


def register_method(method: type[Method], recurrent: str | None, transformer: str | None) -> None:
    """`recurrent` and `transformer` are the names for --arch, or None where the method has no meaning."""
    tuned = {f.name: value for f in fields(method.Config) if (value := f.metadata.get("small_recurrent")) is not None}
    for name, kind, backbone in ((recurrent, "lstm", RECURRENT), (transformer, "transformer", TRANSFORMER)):
        if name:
            ARCHITECTURES[kind].append(name)
            _register(name, method, backbone, {})
            _register(f"{name}_small", method, backbone, backbone.small | (tuned if kind == "lstm" else {}))


def _register(name: str, method: type[Method], backbone: Backbone, defaults: dict[str, Any]) -> None:
    # Hydra knows only models with a dataclass, so each preset is a model with its own.
    title = name.title().replace("_", "")
    theirs, ours = fields(backbone.config), fields(method.Config)
    if shared := {field.name for field in theirs} & {field.name for field in ours}:
        raise ValueError(f"{method.__name__}.Config has {min(shared)}, which is the backbone's. Give it another name.")
    types = get_type_hints(backbone.config) | get_type_hints(method.Config)  # fairseq cannot read those in quotes
    changed = [
        (field.name, types[field.name], option(defaults.get(field.name, field.default), field.metadata.get("help", "")))
        for field in (*theirs, *ours)
        if field.name in defaults or isinstance(field.type, str)
    ]
    config = make_dataclass(f"{title}Config", changed, bases=(method.Config, backbone.config, FairseqDataclass))
    model = type(f"{title}Model", (SyntaxModel,), {"method_class": method, "backbone": backbone})
    for made in (config, model):  # so that pickle finds them
        made.__module__ = __name__
        globals()[made.__name__] = made
    register_model(name, dataclass=config)(model)


def check_known(config: Any, origin: object) -> None:
    """That a stored model's architecture is registered."""
    if (name := getattr(config, "_name", None) or config.arch) not in ARCH_MODEL_REGISTRY:
        raise InputError(f"{origin} is a {name} model, which is unknown here. Give its package with --user-dir.")
