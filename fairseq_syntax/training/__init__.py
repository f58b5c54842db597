"""The fast path of training. Importing it registers `fused_adam` and `fused_label_smoothed_cross_entropy`."""

from fairseq_syntax.training import criterion, optimizer  # noqa: F401
