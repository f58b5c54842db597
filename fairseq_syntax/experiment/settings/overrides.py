"""Hydra's overrides, read from what the user typed into keys and values, and written again for a command line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.override_parser import types
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from fairseq_syntax.common.errors import InputError

BARE_WORD = re.compile(r"(?!(true|false|null|inf|nan)$)[a-z_]\w*", re.IGNORECASE | re.ASCII)  # it needs no quotes


class Removal(Enum):
    REMOVED = "removed"  # the value of `~KEY`


REMOVED = Removal.REMOVED


@dataclass(frozen=True)
class Override:
    key: str
    value: Any
    typed: str  # as the user wrote it

    @property
    def chooses_a_file(self) -> bool:
        """Such as `+tuned=NAME`, which takes a file from one of the configs' folders."""
        return "." not in self.key

    @property
    def is_for_hydra_itself(self) -> bool:
        return self.key.startswith(("hydra.", "hydra/"))


def read_override(text: str) -> Override:
    """One value of --set."""
    parsed = _parse(text, "--set")
    if parsed.is_sweep_override():
        raise InputError(f"--set {text} has several values. Give one, put a list in [ ], or use --sweep.")
    return Override(parsed.key_or_group, REMOVED if parsed.is_delete() else parsed.value(), text)


def read_sweep(text: str) -> list[Override]:
    """One value of --sweep, as an override for each value to try."""
    parsed = _parse(text, "--sweep")
    if not parsed.is_discrete_sweep():
        raise InputError(f"--sweep {text} has no values to choose from. Give KEY=A,B,C.")
    values = dict.fromkeys(parsed.sweep_string_iterator())
    return [read_override(f"{parsed.get_key_element()}={value}") for value in values]


@cache
def _parse(text: str, flag: str) -> types.Override:
    with explained(f"{flag} {text}"):
        return OverridesParser.create().parse_overrides([text])[0]


def as_override(key: str, value: Any, is_new: bool = False) -> str:
    """Hydra wants a + before a key that the config files lack."""
    return f"~{key}" if value is REMOVED else f"{'+' * is_new}{key}={_written(value)}"


def _written(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_written, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{_written(item)}" for name, item in value.items()) + "}"
    if isinstance(value, str | Path):
        return str(value) if BARE_WORD.fullmatch(str(value)) else "'" + str(value).replace("'", r"\'") + "'"
    return "null" if value is None else str(value).lower()


@contextmanager
def explained(problem: str) -> Iterator[None]:
    """Hydra's own explanation on one line, with the errors behind it."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        causes = [str(cause) for cause in (error, error.__cause__) if cause]
        lines = [line.strip() for text in causes for line in text.splitlines()]
        details = [line for line in lines if line and not line.startswith(("reference_type", "object_type"))]
        if any("To append" in line for line in details):
            details.append("the key of a setting starts with its group, as in model.dropout")
        raise InputError(f"{problem}. Hydra says: {'; '.join(dict.fromkeys(details))}") from None
