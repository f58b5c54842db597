"""Reads presets.tsv, the one table of tuned values."""

import csv
from dataclasses import fields
from pathlib import Path
from typing import Any

from fairseq_syntax.modules.method import Method
from fairseq_syntax.modules.methods.combined import Combined

RATE = "lr"
METHODS = "fairseq_syntax.modules.methods"
_LINES = Path(__file__).with_name("presets.tsv").read_text(encoding="utf-8").splitlines()
ROWS = list(csv.DictReader((line for line in _LINES if not line.startswith("#")), delimiter="\t"))


def small_recurrent(method: type[Method]) -> dict[str, Any]:
    """The defaults that a method's recurrent `_small` preset changes, and under RATE its learning rate."""
    values = _column(method, "small")
    if issubclass(method, Combined):
        values |= _column(method.parts[0], "below")
    own = {field.name: field.metadata.get("small_recurrent") for field in fields(method.Config)}
    return values | {name: value for name, value in own.items() if value is not None}


def tuned_rate(method: str) -> str | None:
    """The learning rate of a method's recurrent `_small` preset as the table writes it, if it has one of its own."""
    return next((row["small"] for row in ROWS if (row["method"], row["option"]) == (method, RATE)), None)


def added_form(method: type[Method]) -> dict[str, float]:
    """The defaults that the added form changes."""
    return _column(method, "added")


def _column(method: type[Method], column: str) -> dict[str, float]:
    """A row holds for every config that inherits its option from the row's method, and does not declare it again."""
    owners = {
        name: config for config in method.Config.__mro__[::-1] for name in vars(config).get("__annotations__", ())
    }
    modules = {config.__module__ for config in method.Config.__mro__}
    values = {}
    for row in (row for row in ROWS if row[column] != "-"):
        module, name = f"{METHODS}.{row['method']}", row["option"]
        if module in modules and (name == RATE or owners[name].__module__ == module):
            values[name] = float(row[column])
    return values
