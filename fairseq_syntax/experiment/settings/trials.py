"""Each system's trials: one set of settings for each combination of the swept values, checked before any work."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from fairseq_syntax.experiment.base_model import Base
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.settings.batches import asked_tokens, batch_of_each_device
from fairseq_syntax.experiment.settings.effects import DEVICES, TOKENS, batches_over_all_devices, with_effect
from fairseq_syntax.experiment.settings.overrides import Override, as_override, explained, read_override
from fairseq_syntax.experiment.settings.resolving import (
    Settings,
    check_group,
    composed,
    is_known_to_hydra,
    paths_in,
    with_defaults,
)
from fairseq_syntax.experiment.settings.schedule import Schedule, TrainingText, schedule_of
from fairseq_syntax.experiment.settings.wishes import SEARCH, check_settings, read_wishes
from fairseq_syntax.experiment.systems.choice import STOCK
from fairseq_syntax.experiment.systems.kinds import NeuralSystem, System, UntouchedSystem
from fairseq_syntax.model.architectures.registry import tuned_rate
from fairseq_syntax.model.tree_targets import USUAL_WEIGHT

# One update at a rate of 0 changes no weight. It makes a checkpoint of a base model, which then decodes as any other.
NO_TRAINING = ("optimization.lr=[0]", "optimization.max_update=1")
OF_TRAINING = ("optimiz", "lr_scheduler", "criterion", "model", "checkpoint")  # how the keys start that it passes over


@dataclass(frozen=True)
class Trial:
    """It is plain data, so a cluster's job needs neither the config files nor the user's package to know its key.

    The statistical system, which takes no settings, has an empty one.
    """

    config_name: str = ""  # the config file that it starts from
    choices: tuple[str, ...] = ()  # the overrides that choose further files
    configured: Settings = field(default_factory=dict)  # what those files say
    overrides: Settings = field(default_factory=dict)  # the experiment's values, and over them the user's
    resolved: Settings = field(default_factory=dict)  # every setting, with the value that it has in the end
    changed: tuple[str, ...] = ()  # the keys that the system or the user has set
    for_hydra: tuple[str, ...] = ()  # overrides of Hydra's own settings
    search: dict[str, Any] = field(default_factory=dict)  # for fairseq-generate
    swept: tuple[Override, ...] = ()  # what sets it apart from the system's other trials
    schedule: Schedule | None = None
    tokens: int | None = None  # of an update, before they were divided among the devices and rounded

    def _whole_batch(self, settings: Settings) -> Settings:
        """It is the same for any number of devices."""
        return batches_over_all_devices(settings) | ({TOKENS: self.tokens} if self.tokens else {})

    def for_text(self, text: TrainingText) -> "Trial":
        """The trial with the settings that follow the size of this training text."""
        if self.schedule is None:
            return self
        values = self.schedule.values(self.resolved, self._whole_batch(self.resolved), text)
        return replace(self, overrides=self.overrides | values, resolved=self.resolved | values)

    def inputs(self, of_model: Settings) -> Settings:
        """Every setting that shapes a model. The model brings its own seed and layers."""
        settings = self.resolved | {key: value for key, value in of_model.items() if key not in self.overrides}
        return with_effect(settings) | self._whole_batch(settings) | {"hydra": self.for_hydra}

    def arguments(self, of_model: Settings) -> list[str]:
        """The same, as the overrides of fairseq-hydra-train."""
        values = of_model | self.overrides
        written = (
            as_override(key, value, is_new=not is_known_to_hydra(key, self.configured)) for key, value in values.items()
        )
        return [*self.choices, *written, *self.for_hydra]


def trials_of(systems: list[System], options: ExperimentOptions, base: Base | None, devices: int) -> dict[str, list]:
    """By each system's name. Every system that fairseq trains gets the same trials."""
    wishes = read_wishes(systems, options)
    compose = cache(partial(composed, options.configs, _config_name(options, base)))  # systems mostly share their files
    trials = {}
    for system in systems:
        given, grid = wishes.set_for(system), wishes.grid
        if isinstance(system, UntouchedSystem):
            given = [override for override in given if not override.key.startswith(OF_TRAINING)]
            given, grid = [*given, *map(read_override, NO_TRAINING)], [()]
        trials[system.name] = (
            [_trial(system, given, swept, options, base, devices, compose) for swept in grid]
            if isinstance(system, NeuralSystem)
            else [Trial()]
        )
    return trials


def _trial(
    system: NeuralSystem,
    given: list[Override],
    swept: tuple[Override, ...],
    options: ExperimentOptions,
    base: Base | None,
    devices: int,
    compose: Callable[[tuple[str, ...]], Settings],
) -> Trial:
    for_hydra = tuple(override.typed for override in (*given, *swept) if override.is_for_hydra_itself)
    wished = [override for override in (*given, *swept) if not override.is_for_hydra_itself]
    own_choices = _own_choices(system, options, base)
    choices = tuple((own_choices | {o.key: o.typed for o in wished if o.chooses_a_file}).values())
    typed = " ".join(override.typed for override in wished) or f"in {options.configs}"
    with explained(f"the settings {typed} do not suit {system.name}"):
        configured, usual = compose(choices), compose(tuple(own_choices.values()))
        chosen = {key: value for key, value in configured.items() if value != usual.get(key)}
        values = _users_values(system, wished, configured)
        check_settings(system, options, configured, chosen | values)
        overrides = _own_values(system, options, base) | {DEVICES: devices} | values
        _check(configured, overrides, values)
        overrides |= batch_of_each_device(options, configured, values, overrides[DEVICES])
        overrides |= paths_in(with_effect(with_defaults(configured | overrides)))
        resolved = with_defaults(configured | overrides)
    search = {name: resolved[key] for key, name in SEARCH.items() if key in configured | overrides}
    overrides = {key: value for key, value in overrides.items() if key not in SEARCH}
    changed = tuple(with_effect(chosen | overrides))
    name = _config_name(options, base)
    schedule = schedule_of(options.size, name, configured | overrides)
    tokens = None if TOKENS in values else asked_tokens(options, configured)
    return Trial(name, choices, configured, overrides, resolved, changed, for_hydra, search, swept, schedule, tokens)


def _users_values(system: NeuralSystem, wished: list[Override], configured: Settings) -> Settings:
    """A layer's option in the config files is among them, since the experiment's own layer would replace it."""
    layers = [f"model.{option}" for option in system.layers]
    values = {key: configured[key] for key in layers if key in configured}
    defaults = with_defaults(configured | {"model._name": system.arch})
    for override in (override for override in wished if not override.chooses_a_file):
        # A list of one value needs no [ ].
        is_item = isinstance(defaults.get(override.key), list) and isinstance(override.value, int | float | str)
        values[override.key] = [override.value] if is_item else override.value
    # With `auto`, a method takes the layer that there is, which is the one that the experiment makes for it.
    return {key: value for key, value in values.items() if not (key in layers and value == "auto")}


def _check(configured: Settings, overrides: Settings, of_user: Settings) -> None:
    """Another optimizer, say, may lack a key of the config files. So those are checked too where its name is set."""
    settings = configured | overrides
    for group in dict.fromkeys(key.partition(".")[0] for key in of_user):
        keys = settings if f"{group}._name" in of_user else of_user
        check_group(group, settings, [key for key in keys if key.startswith(f"{group}.")])


def _config_name(options: ExperimentOptions, base: Base | None) -> str:
    if base and base.family:
        return "from_pretrained"
    return "from_base_model" if options.base_model else f"{options.backbone}_{options.size}"


def _own_choices(system: NeuralSystem, options: ExperimentOptions, base: Base | None) -> dict[str, str]:
    """The config files that make it this system, by the name of their folder."""
    files = {"pair": f"{options.pair}_{options.size}"}
    if base and base.family:
        files["+family"] = base.family
    elif options.base_model:
        files |= {"+continued": options.size, "+batches": options.size}
    if system.parts.method != STOCK:
        files["+corpus"] = f"{options.corpus}_{_config_name(options, base)}"
    elif options.backbone == "lstm":  # that file gives fairseq's own model the sizes of our baseline
        files["stock"] = options.size
    else:
        files["+stock"] = f"transformer_{options.size}"
    choices = {
        group.lstrip("+"): f"{group}={name}"
        for group, name in files.items()
        if (options.configs / group.lstrip("+") / f"{name}.yaml").is_file()
    }
    # The added form starts as the baseline, so it trains at that one's rate.
    if tuned_rate(system.arch) and not (system.parts.added or options.base_model):
        choices["tuned"] = f"+tuned={system.arch}"
    return choices


def _own_values(system: NeuralSystem, options: ExperimentOptions, base: Base | None) -> Settings:
    reads_states = any(layer.kind == "states" for layer in system.layers.values())
    values = {
        "model._name": system.arch,
        "model.base_model": base and base.checkpoint,
        "model.syntax_form": system.parts.added and "added",
        "model.targets_weight": system.parts.targets and USUAL_WEIGHT,
        "model.finetune_parser": system.parts.finetuned,
        "model.live_parser": options.live_parser and reads_states,
        "optimization.max_update": options.updates,
        "generation.beam": options.beam,
    }
    penalty = {} if options.lenpen is None else {"generation.lenpen": options.lenpen}
    return {key: value for key, value in values.items() if value} | penalty
