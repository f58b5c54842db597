"""Workarounds that let fairseq and Hydra be imported on today's Python and torch."""

import dataclasses
import functools
import importlib
import logging
import pkgutil
import sys
import typing
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any


@contextmanager
def hashable_configs() -> Iterator[None]:
    """Python 3.11 refuses unhashable dataclass defaults, and both packages use config instances as defaults."""
    original: Any = dataclasses.dataclass
    if hasattr(original, "makes_configs_hashable"):  # a nested import
        yield
        return

    def dataclass(cls: type | None = None, /, **options: Any) -> Any:
        if cls is None:
            return functools.partial(dataclass, **options)
        made = original(cls, **options)
        if made.__hash__ is None and made.__module__.partition(".")[0] in ("fairseq", "hydra"):
            made.__hash__ = object.__hash__
        return made

    dataclass.makes_configs_hashable = True  # type: ignore[attr-defined]
    dataclasses.dataclass = dataclass
    try:
        yield
    finally:
        dataclasses.dataclass = original


@contextmanager
def importable_typing_io() -> Iterator[None]:
    """Hydra's parser of overrides and its runtime, antlr4, import `typing.io`, which Python 3.13 removed."""
    if "typing.io" in sys.modules:
        yield
        return
    sys.modules["typing.io"] = typing  # they want only its TextIO
    try:
        yield
    finally:
        del sys.modules["typing.io"]


@contextmanager
def optional_torchscript() -> Iterator[None]:
    """torch 2.16 has no `jit.script`, which decorates a few of fairseq's helpers. They run as plain Python too."""
    jit = vars(importlib.import_module("torch.jit"))
    if "script" in jit:
        with warnings.catch_warnings():  # the releases before it say above every command's output that it will go
            warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
            yield
        return
    jit["script"] = lambda function: function
    try:
        yield
    finally:
        del jit["script"]


def import_hydra_plugins_plainly(plugins: Any) -> None:
    """Hydra loads its own plugins through `find_module`, which Python 3.12 removed."""
    finder = SimpleNamespace(find_module=lambda name: SimpleNamespace(load_module=importlib.import_module))

    def walk_packages(**options: Any) -> Iterator[tuple[Any, str, bool]]:
        return ((finder, found.name, found.ispkg) for found in pkgutil.walk_packages(**options))

    plugins.pkgutil = SimpleNamespace(walk_packages=walk_packages)


def mute_tensorboard_advice(fairseq_logging: Any) -> None:
    """Importing fairseq advises installing tensorboardX for speech synthesis, above the output of every command."""
    logging.getLogger("fairseq.tasks.text_to_speech").setLevel(logging.WARNING)
