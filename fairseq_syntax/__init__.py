"""Source-side syntax for fairseq translation models. Importing the package registers its task and architectures."""

import fairseq_syntax_compat  # noqa: F401  # first, for installs that run no .pth files

# isort: split
from fairseq_syntax import models, tasks, training  # noqa: F401
from fairseq_syntax.errors import InputError, shorten_errors_of_fairseq_commands
from fairseq_syntax.models import register_method
from fairseq_syntax.modules.labels import LabelEmbedding
from fairseq_syntax.modules.method import Coverage, EncoderInput, Feed, Method, option
from fairseq_syntax.modules.methods.combined import combine
from fairseq_syntax.modules.methods.sawr import Sawr
from fairseq_syntax.modules.records import pad_rows, token_words
from fairseq_syntax.notebook import TextParser, load_parser
from fairseq_syntax.portable.hypothesis import Hypothesis
from fairseq_syntax.portable.translator import Translator, load

__all__ = [
    "Coverage",
    "EncoderInput",
    "Feed",
    "Hypothesis",
    "InputError",
    "LabelEmbedding",
    "Method",
    "Sawr",
    "TextParser",
    "Translator",
    "combine",
    "load",
    "load_parser",
    "option",
    "pad_rows",
    "register_method",
    "token_words",
]

shorten_errors_of_fairseq_commands()
