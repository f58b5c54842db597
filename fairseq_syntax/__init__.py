"""Source-side syntax for fairseq translation models.

torch takes seconds to import, and many commands need none of it. So each public name is imported when it is first
used, and the task and the architectures are registered as soon as both this package and fairseq are imported.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

import fairseq_syntax_compat  # noqa: F401  # first, for installs that run no .pth files

# isort: split
from fairseq_syntax.common.errors import InputError, shorten_errors_of_fairseq_commands

if TYPE_CHECKING:
    from fairseq_syntax.common.tensors.sequences import length_mask as length_mask
    from fairseq_syntax.evaluation.api import compare as compare
    from fairseq_syntax.export.hypothesis import Hypothesis as Hypothesis
    from fairseq_syntax.export.translator import Translator as Translator
    from fairseq_syntax.export.translator import load as load
    from fairseq_syntax.model.architectures import register_method as register_method
    from fairseq_syntax.model.method import Coverage as Coverage
    from fairseq_syntax.model.method import EncoderInput as EncoderInput
    from fairseq_syntax.model.method import Feed as Feed
    from fairseq_syntax.model.method import Method as Method
    from fairseq_syntax.model.method import Objective as Objective
    from fairseq_syntax.model.method import Scores as Scores
    from fairseq_syntax.model.methods.combined import combine as combine
    from fairseq_syntax.model.methods.sawr import Sawr as Sawr
    from fairseq_syntax.model.option import Role as Role
    from fairseq_syntax.model.option import option as option
    from fairseq_syntax.model.parts.labels import LabelEmbedding as LabelEmbedding
    from fairseq_syntax.syntax.data_bin.records import pad_rows as pad_rows
    from fairseq_syntax.syntax.data_bin.records import token_words as token_words
    from fairseq_syntax.syntax.notebook import TextParser as TextParser
    from fairseq_syntax.syntax.notebook import load_parser as load_parser

_MODULE_OF = {
    "Coverage": "model.method",
    "EncoderInput": "model.method",
    "Feed": "model.method",
    "Hypothesis": "export.hypothesis",
    "LabelEmbedding": "model.parts.labels",
    "Method": "model.method",
    "Objective": "model.method",
    "Role": "model.option",
    "Sawr": "model.methods.sawr",
    "Scores": "model.method",
    "TextParser": "syntax.notebook",
    "Translator": "export.translator",
    "combine": "model.methods.combined",
    "compare": "evaluation.api",
    "length_mask": "common.tensors.sequences",
    "load": "export.translator",
    "load_parser": "syntax.notebook",
    "option": "model.option",
    "pad_rows": "syntax.data_bin.records",
    "register_method": "model.architectures",
    "token_words": "syntax.data_bin.records",
}
__all__ = ["InputError", *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    if name == "training":  # the manual calls `fairseq_syntax.training.process.tune_process()`
        importlib.import_module(f"{__name__}.training.process")
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


shorten_errors_of_fairseq_commands()
if "fairseq" in sys.modules:  # otherwise the import hook does this when fairseq comes
    importlib.import_module(f"{__name__}.registration")
