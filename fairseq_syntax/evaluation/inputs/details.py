"""What is known of the corpus and of how each system was made. `compare --details` reads it from a JSON file."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.evaluation.inputs.curves import Curve
from fairseq_syntax.evaluation.inputs.texts import lines_of

CORPUS = "corpus_counts"  # the one key that names no system


@dataclass
class ReportedTrial:
    settings: list[str] = field(default_factory=list)
    dev: float | None = None  # None if its training diverged
    chosen: bool = False


@dataclass
class Details:
    parameters: int | None = None
    settings: list[str] = field(default_factory=list)
    trials: list[ReportedTrial] = field(default_factory=list)
    chosen_by: str | None = None  # what the trials' dev scores are
    seconds: list[float | None] = field(default_factory=list)  # each seed's training time, where it is known
    machine: list[str] = field(default_factory=list)  # each distinct way in which its seeds were trained
    parser: str | None = None
    warnings: list[str] = field(default_factory=list)
    syntax: bool = False  # whether it has real syntax, so that its gain answers whether syntax helps
    control: str | None = None  # the system that is the same but for that syntax
    curves: list[Curve] = field(default_factory=list)
    decoded_with: list[str] = field(default_factory=list)  # each seed's checkpoint and length penalty
    dev_bleu: float | None = None


@dataclass
class Counts:
    """What cleaning did to one split of the corpus, as in the counts.json of `preprocess`."""

    kept: int | None = None
    dropped: dict[str, int] = field(default_factory=dict)  # by cause
    also_in_train: int | None = None
    cut_off: bool = False  # from the training text
    corpora: list["Counts"] = field(default_factory=list)  # the parts of these sums, if there are several
    name: str = ""  # of such a part


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_amount(value: Any) -> bool:
    return _is_number(value) and 0 <= value < math.inf


def _is_count(value: Any) -> bool:
    return _is_amount(value) and value == int(value)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_point(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and _is_count(value[0]) and _is_amount(value[1])


def _list_of(fits: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list | tuple) and all(map(fits, value))


Keys = dict[str, tuple[str, Callable[[Any], bool]]]  # what each key's value must be, in words and as a check
STRINGS = ("a list of strings", _list_of(_is_text))
COUNT = ("a whole number", _is_count)
SWITCH = ("true or false", lambda value: isinstance(value, bool))
OBJECTS = ("a list of objects", _list_of(lambda item: isinstance(item, Mapping)))
COUNT_KEYS: Keys = {
    "kept": COUNT,
    "dropped": ("an object of whole numbers", lambda by: isinstance(by, Mapping) and all(map(_is_count, by.values()))),
    "also_in_train": COUNT,
    "cut_off": SWITCH,
    "corpora": OBJECTS,
    "name": ("a string", _is_text),
}
TRIAL_KEYS: Keys = {
    "settings": STRINGS,
    "dev": ("a number", _is_number),
    "chosen": SWITCH,
}
POINTS = ("a list of pairs of an update and a loss", _list_of(_is_point))
CURVE_KEYS: Keys = {"seed": COUNT, "training": POINTS, "dev": POINTS}
SYSTEM_KEYS: Keys = {
    "parameters": COUNT,
    "settings": STRINGS,
    "trials": OBJECTS,
    "chosen_by": ("a string", _is_text),
    "seconds": ("a list with a number or null for each seed", _list_of(lambda time: time is None or _is_amount(time))),
    "machine": STRINGS,
    "parser": ("a string", _is_text),
    "warnings": STRINGS,
    "syntax": SWITCH,
    "control": ("a string", _is_text),
    "curves": OBJECTS,
    "decoded_with": STRINGS,
    "dev_bleu": ("a number from 0", _is_amount),
}


def read_details(given: Path | Mapping[str, Any]) -> tuple[dict[str, Details], dict[str, Counts]]:
    """Check the details, which are given as a JSON file or as its content, and return them by system and by split."""
    origin, content = (str(given), _read_json(given)) if isinstance(given, Path) else ("details", given)
    if not isinstance(content, Mapping):
        raise InputError(f"{origin} must be an object whose keys are the names of systems.")
    found = {name: read_system(entry, name, origin) for name, entry in content.items() if name != CORPUS}
    return found, read_counts(content.get(CORPUS) or {}, origin)


def read_system(entry: Any, name: str, origin: str) -> Details:
    values = _checked(entry, SYSTEM_KEYS, f'{origin}: "{name}"')
    trials = [
        ReportedTrial(**_checked(t, TRIAL_KEYS, f'{origin}: a trial of "{name}"')) for t in values.pop("trials", ())
    ]
    for trial in trials:
        if trial.dev is not None and not math.isfinite(trial.dev):  # as Python writes a diverged loss
            trial.dev = None
    curves = []
    for number, curve in enumerate(values.pop("curves", ()), 1):
        known = _checked(curve, CURVE_KEYS, f'{origin}: a curve of "{name}"')
        training, dev = (sorted((int(x), y) for x, y in known.get(key, ())) for key in ("training", "dev"))
        curves.append(Curve(int(known.get("seed", number)), training, dev))
    return Details(**values, trials=trials, curves=curves)


def read_counts(splits: Any, origin: str) -> dict[str, Counts]:
    if not isinstance(splits, Mapping):
        raise InputError(f'{origin}: "{CORPUS}" must be an object whose keys are the names of splits.')
    return {split: _counts(entry, f'{origin}: "{split}" of "{CORPUS}"') for split, entry in splits.items()}


def _counts(entry: Any, place: str) -> Counts:
    values = _checked(entry, COUNT_KEYS, place)
    corpora = [_counts(part, place) for part in values.pop("corpora", ())]
    return Counts(**values, corpora=corpora)


def _read_json(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys = [key for key, _ in pairs]
        for key in (key for key in keys if keys.count(key) > 1):
            raise InputError(f'{path}: the key "{key}" is repeated in one object. Keep one of them.')
        return dict(pairs)

    try:
        return json.loads("\n".join(lines_of(path)), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: this is not JSON ({error.msg}).") from None


def _checked(entry: Any, keys: Keys, place: str) -> dict[str, Any]:
    """Return the entry without its null values, which mean the same as absent keys."""
    if not isinstance(entry, Mapping):
        raise InputError(f"{place} must be an object, with any of the keys {', '.join(keys)}.")
    for key, value in entry.items():
        if key not in keys:
            raise InputError(f'{place} has the unknown key "{key}". Choose from {", ".join(keys)}.')
        expected, fits = keys[key]
        if value is not None and not fits(value):
            raise InputError(f'{place} must have {expected} as its "{key}".')
    return {key: value for key, value in entry.items() if value is not None}
