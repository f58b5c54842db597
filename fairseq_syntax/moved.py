"""Import paths of earlier releases. Each gives the very module that has taken its place."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "fairseq_syntax.data.prepare.text": "fairseq_syntax.data.prepare.binarizing",
    "fairseq_syntax.data.store": "fairseq_syntax.data.layer_files",
    "fairseq_syntax.data.text": "fairseq_syntax.data.reserved_tokens",
    "fairseq_syntax.modules.backbones.cells": "fairseq_syntax.kernels.cells",
    "fairseq_syntax.modules.dropout": "fairseq_syntax.kernels.dropout",
    "fairseq_syntax.modules.steps": "fairseq_syntax.kernels.steps",
    "fairseq_syntax.parsing.storage": "fairseq_syntax.parsing.saved_parser",
    "fairseq_syntax.parsing.text": "fairseq_syntax.parsing.parse_file",
}


class MovedModules:
    """Finds and loads them for Python's import system."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None  # Python makes an empty one, which `exec_module` replaces

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])
