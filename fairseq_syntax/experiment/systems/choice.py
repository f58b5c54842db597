"""Which systems an experiment compares, from the names that the user gave and the studies."""

import logging
import re
from dataclasses import replace

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.hugging_face.hub import is_pretrained
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.systems.kinds import (
    OPTIONAL_LAYER,
    TARGETS_LAYER,
    UNTRAINED,
    GraftedSystem,
    LayerChoice,
    NeuralSystem,
    StatisticalSystem,
    System,
    SystemName,
    UntouchedSystem,
)
from fairseq_syntax.model.architectures import registry
from fairseq_syntax.model.architectures.options import defaults_of, options_with_role
from fairseq_syntax.model.option import MAIN_LAYER, Role
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.manifest import kind_of
from fairseq_syntax.syntax.trees.controls import INPUT_CONTROLS, SURFACE

STOCK, FOREST_TO_STRING, GRAFTED, BASE = "stock", "forest_to_string", "grafted", "base"
HYBRID = ("sawr", "tree_gru", "tree_linear")
SHARES = (60, 20, 10)  # percent of the treebank: the 30K, 10K and 5K of 50K sentences of Zhang et al.
FOREST_GRID = ("forest_noscore", "forest_soe", "forest_soa")
READ_EITHER_TREE = ("tree_linear", "sawr_tree_linear")

# The variants of a method, by the kind of layer that it reads.
SHARE, CONTROL = "-share(?P<share>[1-9][0-9]?)", "(-(?P<control>random|chain))?"
VARIANTS = {
    None: "",
    "states": f"(?P<finetuned>-finetuned)|({SHARE})?(-(?P<control>{UNTRAINED}))?",
    "dependency": f"({SHARE}|-(?P<best_tree>constituency))?{CONTROL}",
    "constituency": CONTROL,
    "forest": f"(-(?P<best_tree>1best))?{CONTROL}",
}
WITHOUT_SYNTAX = ("baseline", STOCK, BASE)
NO_CONTROL = "%s gets no layer and no control, since none of its options has the role Role.LAYER or Role.TARGETS"
# The controls of a layer that is a target, where they are not those of an input. The first is that of --controls.
TARGET_CONTROLS = {"dependency": (SURFACE, *INPUT_CONTROLS), "states": (UNTRAINED,)}


logger = logging.getLogger(__name__)


def choose_systems(options: ExperimentOptions) -> list[System]:
    """Those of --methods, then those of the studies, then the controls, and then a pretrained base as it came."""
    studies = {
        "finetune": ["sawr", "sawr-finetuned"],
        "parser-quality": ["sawr", *(f"sawr-share{share}" for share in SHARES)],
        "grid": [*(f"{method}-1best" for method in FOREST_GRID), *FOREST_GRID],
        "hybrid": list(HYBRID),
    }
    names = [*options.methods, *(name for study in studies if study in options.studies for name in studies[study])]
    if options.controls:
        systems = [system_named(name, options) for name in names]
        for system in (system for system in systems if not system.layers and system.name not in WITHOUT_SYNTAX):
            logger.warning(NO_CONTROL, system.name)
        names += filter(None, [system.control for system in systems])
    names += [BASE] * is_pretrained(options.base_model)
    return [system_named(name, options) for name in dict.fromkeys(names)]


def system_named(name: str, options: ExperimentOptions) -> System:
    """A system is named METHOD[-added][-targets][-VARIANT]."""
    method = name.partition("-")[0]
    if method == FOREST_TO_STRING:
        return StatisticalSystem(*_variant(name, {MAIN_LAYER: "forest"}, has_added_form=False))
    if method == GRAFTED:
        variant = _variant(name, {MAIN_LAYER: "dependency"}, has_added_form=False)
        return GraftedSystem(*variant, _architecture("baseline", options))
    if method == BASE:
        if not options.base_model:
            raise InputError("base is the --base-model as it came. Give one, or take baseline.")
        return UntouchedSystem(*_variant(name, {}, has_added_form=False), _architecture("baseline", options))
    if method == STOCK:
        if options.base_model:
            raise InputError("stock cannot start from --base-model. Take baseline, which adds nothing to that model.")
        return NeuralSystem(*_variant(name, {}, has_added_form=False), options.backbone)
    arch = _architecture(method, options)
    kinds = _kinds_of_layers(method, arch, options)
    targets = {option: kind_of(default) for option, default in options_with_role(arch, Role.TARGETS).items()}
    asked = re.fullmatch(r"(\w+(?:-added)?)-targets(-.*)?", name)
    has_tree_targets = bool(defaults_of(arch, None)["targets_weight"])
    if asked and (has_tree_targets or method == "baseline"):
        raise InputError(f"{name} is no system. The baseline with tree targets is named tree_targets.")
    if not (asked or has_tree_targets):
        del targets[TARGETS_LAYER]
    if targets:
        return _with_targets(asked[1] + (asked[2] or "") if asked else name, kinds, targets, arch, bool(asked))
    return NeuralSystem(*_variant(name, kinds, has_added_form=bool(kinds)), arch)


def _with_targets(name: str, kinds: dict[str, str], targets: dict[str, str], arch: str, asked: bool) -> NeuralSystem:
    """Make a system that learns to predict layers. Its control replaces those alone, and keeps any that it reads."""
    controls = TARGET_CONTROLS.get(next(iter(targets.values())), INPUT_CONTROLS)
    start, _, last = name.rpartition("-")
    control = last if last in controls else None
    parts, layers, _ = _variant(start if control else name, kinds, has_added_form=bool(kinds))
    if parts.control:
        raise InputError(f"a system with targets has no control {parts.control}. Choose from {', '.join(controls)}.")
    for option, kind in targets.items():
        layers[option] = _without_syntax(LayerChoice(kind), control) if control else LayerChoice(kind)
    parts = replace(parts, targets=asked, control=control)
    return NeuralSystem(parts, layers, None if control else str(replace(parts, control=controls[0])), arch, (*targets,))


def _variant(
    name: str, kinds: dict[str, str], has_added_form: bool
) -> tuple[SystemName, dict[str, LayerChoice], str | None]:
    """The parts of the name, the layers that they ask for, and the name of the control."""
    method = name.partition("-")[0]
    is_added = has_added_form and name.startswith(f"{method}-added")
    family = str(SystemName(method, is_added))
    if not (match := re.fullmatch(VARIANTS[kinds.get(MAIN_LAYER)], variant := name.removeprefix(family))):
        raise InputError(f'{family} has no variant "{variant[1:]}". docs/experiments.md lists the variants.')
    found = match.groupdict()
    share = int(found["share"]) if found.get("share") else None
    parts = SystemName(
        method, is_added, False, bool(found.get("finetuned")), share, found.get("best_tree"), found.get("control")
    )
    if parts.best_tree == "constituency" and method not in READ_EITHER_TREE:
        raise InputError(f"{method} reads dependency trees only.")

    layers = {option: LayerChoice(kind) for option, kind in kinds.items()}
    if kinds:
        layers[MAIN_LAYER] = LayerChoice("constituency" if parts.best_tree else kinds[MAIN_LAYER], share)
    if parts.control:  # it has its system's layers, each without its syntax
        return parts, {option: _without_syntax(layer, parts.control) for option, layer in layers.items()}, None
    if not kinds or parts.finetuned:
        return parts, layers, None
    return parts, layers, str(replace(parts, control=_without_syntax(layers[MAIN_LAYER], "random").control))


def _without_syntax(layer: LayerChoice, control: str) -> LayerChoice:
    if layer.kind == "states":
        return replace(layer, control=UNTRAINED)
    suits_it = control in INPUT_CONTROLS or (control, layer.kind) == (SURFACE, "dependency")
    return replace(layer, control=control if suits_it else "random")


def _architecture(method: str, options: ExperimentOptions) -> str:
    by_backbone = {
        backbone: {arch.removeprefix(f"{backbone}_"): arch for arch in architectures}
        for backbone, architectures in registry.ARCHITECTURES.items()
    }
    if method in by_backbone[options.backbone]:
        return by_backbone[options.backbone][method] + "_small" * (options.size == "small")
    for backbone in (backbone for backbone, methods in by_backbone.items() if method in methods):
        raise InputError(f"{method} needs --backbone {backbone}.")
    known = sorted({STOCK, FOREST_TO_STRING, GRAFTED}.union(*by_backbone.values()))
    raise InputError(f'"{method}" is no method. Choose from: {" ".join(known)}')


def _kinds_of_layers(method: str, arch: str, options: ExperimentOptions) -> dict[str, str]:
    """Those that the method's options name, the main one first."""
    named = {option: kind_of(str(default)) for option, default in options_with_role(arch, Role.LAYER).items()}
    if named.get(OPTIONAL_LAYER) == "auto":
        named[OPTIONAL_LAYER] = "constituency"
    if defined := dict(options.define).get(method):
        named[MAIN_LAYER] = defined
    kinds = {option: named[option] for option in sorted(named, key=MAIN_LAYER.__ne__) if named[option] in LAYERS}
    if kinds and MAIN_LAYER not in kinds:
        raise InputError(f"the config of {method} has no {MAIN_LAYER}. Give that name to the option for its layer.")
    return kinds
