"""Applies the workarounds around the import of a module, and registers the plugin once fairseq is there."""

import importlib
import sys
import threading
from contextlib import ExitStack
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from fairseq_syntax_compat import workarounds
from fairseq_syntax_compat.plugin import PLUGIN
from fairseq_syntax_compat.settings import evaluate_plain_values


class OpenImports(threading.local):
    count = 0  # of the modules that this thread is in the middle of importing through the hook


OPEN_IMPORTS = OpenImports()


class MendingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        OPEN_IMPORTS.count += 1
        try:
            self._exec_mended(module)
            # Only after the outermost import, since registration needs the plugin's modules to be whole.
            if OPEN_IMPORTS.count == 1 and "fairseq" in sys.modules and PLUGIN in sys.modules:
                importlib.import_module(f"{PLUGIN}.registration")
        finally:
            OPEN_IMPORTS.count -= 1

    def _exec_mended(self, module: ModuleType) -> None:
        if self.name.startswith("fairseq."):
            vars(module)["eval"] = evaluate_plain_values
        with ExitStack() as stack:
            for name, during in workarounds.DURING_IMPORT.items():
                if f"{self.name}.".startswith(f"{name}."):
                    stack.enter_context(during())
            super().exec_module(module)
        for mend in workarounds.AFTER_IMPORT.get(self.name, []):
            mend(module)


def mended_spec(name: str, path: Any, finders: list[Any]) -> ModuleSpec | None:
    """Return the source file that the other finders give, with a loader that mends the module."""
    for finder in finders:
        spec = finder.find_spec(name, path)
        if spec is not None and type(spec.loader) is SourceFileLoader:
            spec.loader = MendingLoader(name, spec.loader.path)
            return spec
    return None
