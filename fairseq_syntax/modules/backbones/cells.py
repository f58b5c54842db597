"""The released import path of `fairseq_syntax.kernels.cells`."""

from fairseq_syntax.kernels.cells import gru_update, lstm_update  # noqa: F401
