"""The released import path of `fairseq_syntax.kernels.dropout`."""

from fairseq_syntax.kernels.dropout import LEVELS, Dropout  # noqa: F401
