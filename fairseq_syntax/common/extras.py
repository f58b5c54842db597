"""Libraries that only some users need."""

import importlib
import shlex
from typing import Any

from fairseq_syntax.common.errors import InputError


def import_extra(module: str, extra: str) -> Any:
    """Import a module that the extra of this name brings, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        command = install_command(extra, module.partition(".")[0])
        raise InputError(f"this needs {module}, which is not installed. Run: {command}") from None


def install_command(extra: str, library: str) -> str:
    """It names the extra's libraries, or `library` if those are unknown. This package itself is in no index."""
    from importlib import metadata  # late, because it would slow every command's start

    try:
        package = metadata.distribution("fairseq-syntax")
    except metadata.PackageNotFoundError:  # a clone that was never installed
        return f"pip install {library}"
    requirements = [line.partition(";") for line in package.requires or []]
    libraries = [name.strip() for name, _, condition in requirements if condition.strip() == f'extra == "{extra}"']
    by_uv = (package.read_text("INSTALLER") or "").strip() == "uv"  # its environments have no pip
    return f"{'uv pip' if by_uv else 'pip'} install {shlex.join(libraries or [library])}"
