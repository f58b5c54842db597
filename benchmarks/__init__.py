"""The scripts behind the figures in docs/. Run them from the checkout, as `python -m benchmarks.NAME`."""

import fairseq_syntax  # noqa: F401  # before fairseq, which needs its hook, and a bare checkout has no .pth file
