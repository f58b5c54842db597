"""--set and --sweep: what the user asks for, and the refusal of what would make the report say something untrue."""

import itertools
import logging
from dataclasses import dataclass, replace

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.settings.effects import PLACES
from fairseq_syntax.experiment.settings.overrides import REMOVED, Override, as_override, read_override, read_sweep
from fairseq_syntax.experiment.settings.resolving import Settings
from fairseq_syntax.experiment.systems.choice import STOCK, system_named
from fairseq_syntax.experiment.systems.kinds import TARGETS_LAYER, NeuralSystem, System, SystemName
from fairseq_syntax.syntax.data_bin.layers import LAYERS
from fairseq_syntax.syntax.data_bin.manifest import kind_of

logger = logging.getLogger(__name__)

# The settings that reach decoding and not training, each with its name in fairseq-generate.
SEARCH = {f"generation.{name}": name for name in ("beam", "lenpen", "max_len_a", "max_len_b")}
SUBSETS = ("dataset.train_subset", "dataset.valid_subset")
ALL_SYSTEMS = ""


@dataclass
class Wishes:
    scoped: list[tuple[str, Override]]  # each with the method or the system that it is for
    grid: list[tuple[Override, ...]]  # every combination of the swept values, or one empty one
    scopes: dict[str, set[str]]  # those that each system belongs to, by its name

    def set_for(self, system: System) -> list[Override]:
        return [override for scope, override in self.scoped if scope in self.scopes[system.name]]


def read_wishes(systems: list[System], options: ExperimentOptions) -> Wishes:
    scoped = [_scope_and_override(text, options) for text in options.overrides]
    grid = list(itertools.product(*(_swept_values(text, options) for text in options.sweep)))
    wishes = Wishes(scoped, grid, {system.name: _scopes_of(system) for system in systems})
    for override in (*(override for _, override in scoped), *itertools.chain(*grid)):
        _check_fairness(override, options)
    swept_keys, set_keys = [override.key for override in grid[0]], [override.key for _, override in scoped]
    for key in (key for key in swept_keys if key in set_keys or swept_keys.count(key) > 1):
        raise InputError(f"{key} is swept, so every system tries all its values. Give it once, and not to --set.")
    for scope in {scope for scope, _ in scoped}.difference(*wishes.scopes.values()):
        logger.warning("this experiment has no %s, so --set %s:… changes nothing", scope, scope)
    return wishes


def check_settings(system: NeuralSystem, options: ExperimentOptions, configured: Settings, of_user: Settings) -> None:
    """Check one system's settings, whether they come from an override or from a config file."""
    for key, value in of_user.items():
        typed = as_override(key, value)
        _check_fairness(Override(key, value, typed), options)
        if value is REMOVED and (key not in configured or key.endswith("._name")):
            raise InputError(f"{typed}: only a setting of the config files can be removed. Give it a value instead.")
        if key == "model._name" and system.parts.method != STOCK:
            raise InputError(f"{typed} would replace {system.name}, which the report names. Give --methods instead.")
        if key.startswith("model.targets_") and TARGETS_LAYER not in system.layers:
            raise InputError(
                f"{typed}: {system.name} has no tree targets. Give --set tree_targets:{typed}, "
                "or sweep it in an experiment whose systems all have them."
            )
        if key == "model.targets_weight" and not value:
            raise InputError(f"{typed} would take the targets from {system.name}, which the report names.")
        # A system and its control would otherwise read one layer, and perhaps one that another run has made.
        if key.removeprefix("model.") in system.layers and kind_of(str(value)) in LAYERS:
            raise InputError(f"{typed}: the experiment makes each system's layers. Give a variant or --define.")
    for key in SUBSETS:
        if key in configured and key not in of_user:
            _check_fairness(Override(key, configured[key], f"{key} in {options.configs}"), options)


def _scopes_of(system: System) -> set[str]:
    """A control also gets what is set for the system that it controls."""
    form, controlled = SystemName(system.parts.method, system.parts.added), replace(system.parts, control=None)
    return {ALL_SYSTEMS, system.parts.method, str(form), str(controlled), system.name}


def _scope_and_override(text: str, options: ExperimentOptions) -> tuple[str, Override]:
    """`NAME:KEY=VALUE` is for one method or system, and `KEY=VALUE` for all."""
    scope, override = text.split(":", 1) if ":" in text.partition("=")[0] else (ALL_SYSTEMS, text)
    if scope and not isinstance(system_named(scope, options), NeuralSystem):
        raise InputError(f"--set {text}: fairseq does not train {scope}, so it takes no override.")
    return scope, read_override(override)


def _swept_values(text: str, options: ExperimentOptions) -> list[Override]:
    if ":" in text.partition("=")[0]:
        raise InputError(f"--sweep {text} names a system, but all systems get the same trials. Leave the name out.")
    values = read_sweep(text)
    if options.choose_by == "loss" and values[0].key.startswith(("generation.", "criterion")):
        raise InputError(f"the loss cannot choose among values of {values[0].key}. Give --choose-by bleu.")
    return values


def _check_fairness(override: Override, options: ExperimentOptions) -> None:
    key, typed = override.key, override.typed
    if key in PLACES:
        raise InputError(f"{typed}: the experiment chooses its own folders. Give --work, --name or --user-dir instead.")
    if key == "model":
        raise InputError(f"{typed} would replace the systems that the report names. Give --methods instead.")
    if key == "common.seed" and (len(options.seeds) > 1 or options.sweep):
        raise InputError(f"{typed} would replace the seeds that the report counts. Give --seeds instead.")
    if key in SUBSETS and "test" in str(override.value):
        raise InputError(f"{typed} would let a test set shape the model. Put that text in train or valid instead.")
    if key == "checkpoint.best_checkpoint_metric" and options.sweep and options.choose_by == "loss":
        raise InputError(f"with {typed}, the checkpoints do not record their loss. Give --choose-by bleu.")
    if key.startswith("generation.") and key not in SEARCH:
        raise InputError(f"{typed}: an experiment can set only {', '.join(SEARCH)} for decoding.")
