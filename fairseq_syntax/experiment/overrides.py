"""--set and --sweep: from what the user typed to each system's trials, checked by Hydra before any work starts."""

import copy
import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from fairseq.dataclass.initialize import add_defaults, hydra_init
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.experimental import compose, initialize_config_dir
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fairseq_syntax.errors import InputError
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.systems import System, Trial, config_name, describe

logger = logging.getLogger(__name__)

PLACES = ("task.data", "checkpoint.save_dir", "hydra.run.dir")
# The settings that reach decoding, and not training, each with its flag of fairseq-generate.
SEARCH = {f"generation.{name}": "--" + name.replace("_", "-") for name in ("beam", "lenpen", "max_len_a", "max_len_b")}


def add_trials(systems: list[System], options: ExperimentOptions) -> None:
    """Every system that fairseq trains gets the same trials: one for each combination of the swept values."""
    if not (options.overrides or options.sweep):
        return
    scoped = [_scope_and_override(text, options) for text in options.overrides]
    grid = list(itertools.product(*(_swept_values(text, options) for text in options.sweep)))
    for text in (*(text for _, text in scoped), *(text for swept in grid for text in swept)):
        _check_fairness(_parse(text, "--set"), options)
    swept_keys = [_parse(text, "--set").key_or_group for text in grid[0]]
    set_keys = [_parse(text, "--set").key_or_group for _, text in scoped]
    for name in (name for name in swept_keys if name in set_keys or swept_keys.count(name) > 1):
        raise InputError(f"{name} is swept, so every system tries all its values. Give it once, and not to --set.")
    scopes = {system.name: ("", system.method, system.family, system.name) for system in systems}
    for scope in {scope for scope, _ in scoped}.difference(*scopes.values()):
        logger.warning("this experiment has no %s, so --set %s:… changes nothing", scope, scope)
    for system in (system for system in systems if system.arch):
        given = [text for scope, text in scoped if scope in scopes[system.name]]
        system.trials = [_trial(system, given, swept, options) for swept in grid]


def _check_fairness(override: Override, options: ExperimentOptions) -> None:
    """Refuse what would make the report say something untrue."""
    name, typed = override.key_or_group, override.input_line
    if name in PLACES:
        raise InputError(f"{typed}: the experiment chooses its own folders. Give --work or --name instead.")
    if name == "common.seed" and (len(options.seed_list) > 1 or options.sweep):
        raise InputError(f"{typed} would replace the seeds that the report counts. Give --seeds instead.")
    if name in ("dataset.train_subset", "dataset.valid_subset") and "test" in str(override.value()):
        raise InputError(f"{typed} would let a test set shape the model. Put that text in train or valid instead.")
    if name == "checkpoint.best_checkpoint_metric" and options.sweep and options.choose_by == "loss":
        raise InputError(f"with {typed}, the checkpoints do not record their loss. Give --choose-by bleu.")


def _scope_and_override(text: str, options: ExperimentOptions) -> tuple[str, str]:
    """`NAME:KEY=VALUE` is for one method or system, and `KEY=VALUE` for all."""
    scope, override = text.split(":", 1) if ":" in text.partition("=")[0] else ("", text)
    if scope and describe(scope, options).arch is None:
        raise InputError(f"--set {text}: fairseq does not train {scope}, so it takes no override.")
    if _parse(override, "--set").is_sweep_override():
        raise InputError(f"--set {text} has several values. Give one, put a list in [ ], or use --sweep.")
    return scope, override


def _swept_values(text: str, options: ExperimentOptions) -> list[str]:
    if ":" in text.partition("=")[0]:
        raise InputError(f"--sweep {text} names a system, but all systems get the same trials. Leave the name out.")
    sweep = _parse(text, "--sweep")
    if not sweep.is_discrete_sweep():
        raise InputError(f"--sweep {text} has no values to choose from. Give KEY=A,B,C.")
    if options.choose_by == "loss" and sweep.key_or_group.startswith(("generation.", "criterion")):
        raise InputError(f"the loss cannot choose among values of {sweep.key_or_group}. Give --choose-by bleu.")
    return [f"{sweep.get_key_element()}={value}" for value in dict.fromkeys(sweep.sweep_string_iterator())]


@cache
def _parse(text: str, flag: str) -> Override:
    with _explained(f"{flag} {text}"):
        return OverridesParser.create().parse_overrides([text])[0]


def _trial(system: System, given: list[str], swept: tuple[str, ...], options: ExperimentOptions) -> Trial:
    own = [f"pair={options.pair}_{options.size}", f"+model._name={system.arch}", *system.settings]
    parsed = [_parse(text, "--set") for text in (*own, *given, *swept)]
    choices_of_groups = tuple(str(override.input_line) for override in parsed if "." not in override.key_or_group)
    with _explained(f"the settings {' '.join([*given, *swept])} do not suit {system.name}"):
        schema, values = _composed(options.configs, config_name(options), choices_of_groups)
        values = copy.deepcopy(values)
        accepted = [_as_hydra_takes_it(override, schema, values) for override in parsed]
        # fairseq's own check, which finds the keys that a model or an optimizer lacks.
        changed = {override.key_or_group.partition(".")[0] for override in parsed}
        add_defaults(OmegaConf.create({group: values[group] for group in changed if group in values}))
    overrides, search = [], []
    for override, text in list(zip(parsed, accepted, strict=True))[len(own) :]:
        if override.key_or_group in SEARCH:
            search += [SEARCH[override.key_or_group], override.get_value_element_as_str()]
        elif override.key_or_group.startswith("generation."):
            raise InputError(f"{text}: an experiment can set only {', '.join(SEARCH)} for decoding.")
        else:
            overrides.append(text)
    return Trial(tuple(text.lstrip("+") for text in swept), tuple(overrides), tuple(search))


@cache
def _composed(folder: Path, name: str, choices_of_groups: tuple[str, ...]) -> tuple[DictConfig, Any]:
    """Hydra's config, which knows each key's type, and its values as plain dicts. Composing takes a second."""
    hydra_init(name)
    with initialize_config_dir(str(folder)):
        config = compose(name, list(choices_of_groups))
    return config, OmegaConf.to_container(config, enum_to_str=True)


def _as_hydra_takes_it(override: Override, schema: DictConfig, values: dict[str, Any]) -> str:
    """The override with a + just if Hydra needs one, and with [ ] around a list's only item. It updates `values`."""
    name, value, typed = override.key_or_group, override.value(), str(override.input_line)
    if "." not in name or name.startswith("hydra."):
        return typed
    group, *inner, field = name.split(".")
    if not isinstance(node := values.get(group), dict):
        groups = ", ".join(sorted(key for key, found in values.items() if isinstance(found, dict)))
        raise InputError(f"{typed}: fairseq's config has no group {group}. It has {groups}.")
    for part in inner:
        node = node.setdefault(part, {})
    if override.is_delete():
        node.pop(field, None)
        return typed
    exists, before = field in node, node.get(field)
    if isinstance(before, list) and not isinstance(value, list):
        typed, value = f"{name}=[{typed.partition('=')[2]}]", [value]
    if OmegaConf.get_type(schema[group]) is not dict:  # Hydra refuses an unknown key or a wrong type
        OmegaConf.update(schema, name, value, merge=False)
    node[field] = value
    may_keep_plus = exists and (before is None or isinstance(value, list | dict))
    return typed if may_keep_plus else "+" * (not exists) + typed.lstrip("+")


@contextmanager
def _explained(problem: str) -> Iterator[None]:
    """Hydra's own explanation on one line, with the errors behind it."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        causes = [str(cause) for cause in (error, error.__cause__) if cause]
        lines = [line.strip() for text in causes for line in text.splitlines()]
        details = [line for line in lines if line and not line.startswith(("reference_type", "object_type"))]
        raise InputError(f"{problem}. Hydra says: {'; '.join(dict.fromkeys(details))}") from None
