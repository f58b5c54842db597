"""An option is declared once, as a field of a dataclass. Its flag follows from that, and so does a command line."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, field, fields
from typing import Any, TypeVar

Options = TypeVar("Options")


def flag(
    default: Any,
    help: str,
    *,
    names: tuple[str, ...] = (),
    group: str = "",
    changes_results: bool = True,
    **settings: Any,
) -> Any:
    """A field that is also a flag. With the default False it is a switch, and with a list or a dict it can be repeated.

    `names` replace the flag's usual name, and `settings` go to argparse.
    """
    metadata = {"names": names, "group": group, "changes_results": changes_results}
    if isinstance(default, list | dict):
        metadata["argparse"] = {"help": help, "action": "append", **settings}
        return field(default_factory=type(default), metadata=metadata)
    action = {"action": "store_true"} if default is False else {} if default is MISSING else {"default": default}
    return field(default=default, metadata=metadata | {"argparse": {"help": help, **action, **settings}})


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_flags(parser: argparse.ArgumentParser, options: type, **further: dict[str, Any]) -> None:
    """`further` has more settings for argparse, by the name of their option."""
    groups: dict[str, Any] = {"": parser}
    for option in fields(options):
        title, names = option.metadata["group"], option.metadata["names"] or (flag_name(option.name),)
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        destination = {"dest": option.name} if names[0].startswith("-") else {}
        groups[title].add_argument(*names, **destination, **option.metadata["argparse"], **further.get(option.name, {}))


def options_from(args: argparse.Namespace, options: type[Options]) -> Options:
    """Fill the dataclass `options` from the arguments of the same names."""
    values = {}
    for option in fields(options):  # type: ignore[arg-type]
        value = getattr(args, option.name)
        # argparse gives None for a repeatable flag that was never given.
        values[option.name] = option.default_factory() if value is None and callable(option.default_factory) else value
    return options(**values)


def as_flags(values: Mapping[str, Any]) -> Iterator[object]:
    """The words of a command line. True is a switch, False and None are left out, and a list repeats its flag."""
    for name, value in values.items():
        for item in value if isinstance(value, list) else [value]:
            if item is True:
                yield flag_name(name)
            elif str(item).startswith("-"):  # argparse would take it for a flag
                yield f"{flag_name(name)}={item}"
            elif item is not None and item is not False:
                yield from (flag_name(name), item)


def at_least(minimum: float, kind: type = int) -> Callable[[str], Any]:
    """Make an argument type for numbers that are no smaller than `minimum`."""

    def number(text: str) -> Any:
        if not (value := kind(text)) >= minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return value

    return number
