"""A step is identified by all that it reads. Its folder is named after that, so no change destroys finished work."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from fairseq_syntax.common.flags import flag_name
from fairseq_syntax.common.storage import fingerprint_values
from fairseq_syntax.experiment.contents import KEY_DIGITS, Contents

ANY_KEY = "?" * KEY_DIGITS  # for a glob
LONGEST_VALUE_SHOWN = 40
Inputs = Mapping[str, Any]  # each under the name that the log gives it


class Identity:
    """An input is a plain value, a path, an earlier step's identity, or a list or a dict of those."""

    def __init__(self, contents: Contents, version: int, inputs: Inputs) -> None:
        """A step's `version` is raised whenever our code changes what that step makes of the same inputs."""
        self._contents = contents
        self._paths: list[Path] = []
        self.inputs = self._plain({"the version of this step": version, **inputs})
        self.key = fingerprint_values([sorted(self.inputs.items())])[:KEY_DIGITS]

    def folder(self, link: Path) -> Path:
        """The folder for this identity. `link`, beside it, leads users to the one that was last asked for."""
        return link.with_name(f"{link.name}@{self.key}")

    def also_watch(self, path: Path) -> None:
        """Have `check_files` cover a path whose effect the inputs hold in another form."""
        self._plain(path)

    def check_files(self) -> None:
        for path in self._paths:
            self._contents.check_unchanged(path)

    def changes_since(self, earlier: Inputs) -> list[str]:
        """Describe each input that an earlier step had otherwise."""
        names = [name for name in {**self.inputs, **earlier} if self.inputs.get(name) != earlier.get(name)]
        return [_change(name, earlier.get(name), self.inputs.get(name)) for name in names]

    def _plain(self, value: Any) -> Any:
        """The value as JSON holds it. A path counts by its content, so it does not matter where a file lies."""
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, Path):
            self._paths.append(value)
            return {"content": self._contents.of(value)}
        if isinstance(value, Identity):
            return {"step": value.key}
        if isinstance(value, Mapping):
            return {name: self._plain(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(item) for item in value]
        return int(value) if isinstance(value, float) and value.is_integer() else value  # 0.0 is 0


def _change(name: str, before: Any, now: Any) -> str:
    shown = [json.dumps(value, ensure_ascii=False) for value in (before, now)]
    if any("{" in text or len(text) > LONGEST_VALUE_SHOWN for text in shown):
        return f"{name} has changed"
    return f"{name} was {shown[0]} and is {shown[1]}"


def option_inputs(options: type, values: Mapping[str, Any], leave_out: tuple[str, ...] = ()) -> dict[str, Any]:
    """Every field of a command's options as an input, unless it is declared to change no result or is left out."""
    return {
        flag_name(option.name): values.get(option.name, _default(option))
        for option in fields(options)
        if option.metadata.get("changes_results", True) and option.name not in leave_out
    }


def _default(option: Any) -> Any:
    return option.default_factory() if callable(option.default_factory) else option.default
