"""A model's option is a field of a config, and that field says all there is to know about it."""

import copy
from dataclasses import Field, field
from enum import Enum, auto
from typing import Any

MAIN_LAYER = "syntax_layer"  # the option that names a method's main layer


class Role(Enum):
    """What an option is, which decides how resuming, base models, exports and experiments treat it."""

    MODEL = auto()  # It defines the model, so it must equal a base model's and may not change on resuming.
    LAYER = auto()  # It names a layer of the data-bin, which an experiment prepares. It may not change on resuming.
    TARGETS = auto()  # It names a layer too, but one that only an objective reads, and so only training.
    PATH = auto()  # It names a file or folder on the training machine. An experiment hashes that, an export erases it.
    TRAINING = auto()  # It may differ from a base model's and on resuming, as dropout may.


def option(
    default: Any,
    help: str,
    small_recurrent: Any = None,
    small_below: Any = None,
    *,
    added: Any = None,
    role: Role = Role.MODEL,
    placeholder: Any = None,
) -> Any:
    """A config field that is also a command-line flag. A bool must default to False, or its flag would clear it.

    `small_recurrent` is its default in the recurrent `_small` preset, and `small_below` its default there when the
    method is the lower part of a combined one. `added` is its default in the added form, at any size.
    `placeholder` is a value that a resumed run may replace by any other, whatever the role.
    """
    if not isinstance(role, Role):
        raise ValueError(f"{role!r} is no role. Give one of {', '.join(map(str, Role))}.")
    defaults = {"small_recurrent": small_recurrent, "small_below": small_below, "added": added}
    return field(default=default, metadata={"help": help, "role": role, "placeholder": placeholder, **defaults})


def role_of(declared: Field) -> Role:
    return Role.LAYER if declared.name == MAIN_LAYER else declared.metadata.get("role", Role.MODEL)


def declared_again(declared: Field, **metadata: Any) -> Field:
    """Copy a field for a config that inherits it, with all that it says of itself and any further `metadata`."""
    copied = copy.copy(declared)
    copied.metadata = declared.metadata | metadata  # type: ignore[assignment]
    return copied
