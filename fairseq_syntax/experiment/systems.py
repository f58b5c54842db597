"""Which systems an experiment compares. A system is named METHOD[-added][-VARIANT]."""

import re
from dataclasses import dataclass, field, fields

from fairseq.models import MODEL_DATACLASS_REGISTRY

from fairseq_syntax.data.layers import LAYERS
from fairseq_syntax.errors import InputError
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.models import registry

STOCK, FOREST_TO_STRING = "stock", "forest_to_string"
GRAFTED = "grafted"  # the baseline, trained on more pairs that are made from the trees
MAIN_LAYER, OPTIONAL_LAYER = "syntax_layer", "tag_layer"  # fields of a method's config
HYBRID = ("sawr", "tree_gru", "tree_linear")
SHARES = (60, 20, 10)  # percent of the treebank: the 30K, 10K and 5K of 50K sentences of Zhang et al.
FOREST_GRID = ("forest_noscore", "forest_soe", "forest_soa")

# The variants of a method, by the kind of layer that it reads.
SHARE, CONTROL = "(?P<share>-share[1-9][0-9]?)", "(?P<control>-random|-chain)?"
VARIANTS = {
    None: "",
    "states": f"{SHARE}|-finetuned|(?P<control>-untrained)?",
    "dependency": f"{SHARE}|(?P<best_tree>-constituency)?{CONTROL}",
    "constituency": CONTROL,
    "forest": f"(?P<best_tree>-1best)?{CONTROL}",
}


@dataclass(frozen=True)
class Trial:
    """The user's settings for a system. Without a sweep there is one trial."""

    swept: tuple[str, ...] = ()  # what sets it apart from the system's other trials
    overrides: tuple[str, ...] = ()  # for Hydra
    search: tuple[str, ...] = ()  # flags of fairseq-generate


@dataclass
class System:
    name: str
    method: str
    family: str  # the method, with -added in the added form
    arch: str | None  # None for a system that fairseq does not train
    layers: dict[str, str]  # such as `forest:random`, by the field of the method's config that names each
    control: str | None = None  # the name of the system that has its size and no syntax
    is_control: bool = False
    settings: list[str] = field(default_factory=list)  # Hydra overrides that make it this system
    configs: list[str] = field(default_factory=list)  # the config files that those overrides choose, as GROUP/NAME
    rate: str | None = None  # its own learning rate, if its method has one
    trials: list[Trial] = field(default_factory=lambda: [Trial()])

    @property
    def model_reads_layers(self) -> bool:
        """Whether fairseq's model has syntax as an input."""
        return bool(self.arch and self.layers) and self.method != GRAFTED


def choose_systems(options: ExperimentOptions) -> list[System]:
    """Those of --methods, then those of the studies, then the controls."""
    names = options.methods.split(",")
    if options.studying("finetune"):
        names += ["sawr", "sawr-finetuned"]
    if options.studying("parser-quality"):
        names += ["sawr", *(f"sawr-share{share}" for share in SHARES)]
    if options.studying("grid"):
        names += [*(f"{method}-1best" for method in FOREST_GRID), *FOREST_GRID]
    if options.studying("hybrid"):
        names += HYBRID
    if options.controls:
        names += filter(None, [describe(name, options).control for name in names])
    return [describe(name, options) for name in dict.fromkeys(names)]


def describe(name: str, options: ExperimentOptions) -> System:
    method = name.partition("-")[0]
    arch = _architecture(method, options)
    layers = _default_layers(method, arch, options)
    is_added = bool(layers and arch) and method != GRAFTED and name.startswith(f"{method}-added")
    family = method + "-added" * is_added
    variant = name.removeprefix(family)
    match = re.fullmatch(VARIANTS[layers.get(MAIN_LAYER)], variant)
    if not match or (variant == "-finetuned" and arch is None):
        raise InputError(f'{family} has no variant "{variant[1:]}". docs/recipes.md lists the variants.')
    if variant.startswith("-constituency") and not method.endswith("tree_linear"):
        raise InputError(f"{method} reads dependency trees only.")

    system = System(name, method, family, arch, layers)
    parts = match.groupdict("")
    if parts.get("best_tree"):
        layers[MAIN_LAYER] = "constituency"
    if parts.get("share"):
        layers[MAIN_LAYER] += parts["share"].replace("-", ":")
    if control := parts.get("control", "").removeprefix("-"):  # it has no syntax in any layer
        system.is_control = True
        system.layers = {f: f"{kind}:{'untrained' if kind == 'states' else control}" for f, kind in layers.items()}
    elif layers and variant != "-finetuned":
        without_syntax = "-untrained" if layers[MAIN_LAYER].startswith("states") else "-random"
        system.control = family + parts.get("best_tree", "") + without_syntax
    if arch:
        _add_settings(system, variant, options)
    return system


def _architecture(method: str, options: ExperimentOptions) -> str | None:
    if method == FOREST_TO_STRING:
        return None
    if method == STOCK:
        if options.base_model:
            raise InputError("stock cannot start from --base-model. Take baseline, which adds nothing to that model.")
        return options.backbone
    by_backbone = {
        backbone: {arch.removeprefix(f"{backbone}_"): arch for arch in architectures}
        for backbone, architectures in registry.ARCHITECTURES.items()
    }
    if (model := "baseline" if method == GRAFTED else method) in by_backbone[options.backbone]:
        return by_backbone[options.backbone][model] + "_small" * (options.size == "small")
    for backbone in (backbone for backbone, methods in by_backbone.items() if method in methods):
        raise InputError(f"{method} needs --backbone {backbone}.")
    known = sorted({STOCK, FOREST_TO_STRING, GRAFTED}.union(*by_backbone.values()))
    raise InputError(f'"{method}" is no method. Choose from: {" ".join(known)}')


def _default_layers(method: str, arch: str | None, options: ExperimentOptions) -> dict[str, str]:
    """The kinds of layer that the method's registered config names, the main one first."""
    if arch is None:
        return {MAIN_LAYER: "forest"}
    if method == GRAFTED:
        return {MAIN_LAYER: "dependency"}
    config_fields = fields(MODEL_DATACLASS_REGISTRY[arch]) if method != STOCK else ()
    named = {f.name: str(f.default).partition(":")[0] for f in config_fields if f.name.endswith("_layer")}
    if named.get(OPTIONAL_LAYER) == "auto":
        named[OPTIONAL_LAYER] = "constituency"
    for definition in options.define:
        defined, _, kind = definition.partition("=")
        if kind not in LAYERS:
            raise InputError(f'--define cannot be "{definition}". Give METHOD=KIND, with one of {", ".join(LAYERS)}.')
        if defined == method:
            named[MAIN_LAYER] = kind
    layers = {name: named[name] for name in sorted(named, key=lambda n: n != MAIN_LAYER) if named[name] in LAYERS}
    if layers and MAIN_LAYER not in layers:
        raise InputError(f"the config of {method} has no {MAIN_LAYER}. Give that name to the option for its layer.")
    return layers


def _add_settings(system: System, variant: str, options: ExperimentOptions) -> None:
    if variant == "-finetuned":
        system.settings.append("+model.finetune_parser=true")
    if system.method == STOCK:
        system.settings.append(("stock=" if options.backbone == "lstm" else "+stock=") + stock_config(options))
        system.configs.append(f"stock/{stock_config(options)}")
    elif tuned_for_corpus := corpus_config(options):
        system.settings.append(f"+corpus={tuned_for_corpus}")
        system.configs.append(f"corpus/{tuned_for_corpus}")
    if system.family != system.method:  # the added form starts as the baseline, so it trains at that one's rate
        system.settings.append("+model.syntax_form=added")
    elif options.backbone == "lstm" and options.size == "small" and not options.base_model:
        tuned = "sawr" if system.method.startswith("sawr_") else system.method  # a combined method has SAWR's rate
        if rate := registry.tuned_rate(_architecture(tuned, options) or ""):
            system.rate = str(rate)
            system.settings.append(f"+tuned={_architecture(tuned, options)}")
    if options.live_parser and "states" in system.layers.values():
        system.settings.append("+model.live_parser=true")


def config_name(options: ExperimentOptions) -> str:
    """The file in configs that every system starts from."""
    return "from_base_model" if options.base_model else f"{options.backbone}_{options.size}"


def corpus_config(options: ExperimentOptions) -> str | None:
    """The file in configs/corpus with what was tuned for this corpus, backbone and size, if there is one."""
    name = f"{options.corpus}_{config_name(options)}"
    return name if (options.configs / "corpus" / f"{name}.yaml").is_file() else None


def stock_config(options: ExperimentOptions) -> str:
    """The file in configs/stock that gives fairseq's own model the sizes of our baseline."""
    return options.size if options.backbone == "lstm" else f"transformer_{options.size}"
