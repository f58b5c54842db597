"""The released import path of `fairseq_syntax.kernels.loss`."""

from fairseq_syntax.kernels.loss import CHUNK_ROWS, smoothed_loss  # noqa: F401
from fairseq_syntax.kernels.products import HAS_TWO_LIBRARIES, linear  # noqa: F401
