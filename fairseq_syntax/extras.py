"""Libraries that only some users need."""

import importlib
import shlex
from typing import Any

from fairseq_syntax.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    """Import a module that the extra of this name brings, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        packages = shlex.join(_requirements(extra) or [module.partition(".")[0]])
        raise InputError(f"this needs {module}, which is not installed. Run: pip install {packages}") from None


def _requirements(extra: str) -> list[str]:
    """List the extra's own packages, which install without the clone or the wheel that this package came from."""
    from importlib import metadata  # late, because it would slow every command's start

    try:
        requirements = [line.partition(";") for line in metadata.requires("fairseq-syntax") or []]
    except metadata.PackageNotFoundError:  # a clone that was never installed
        return []
    return [package.strip() for package, _, condition in requirements if condition.strip() == f'extra == "{extra}"']
