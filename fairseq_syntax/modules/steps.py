"""The released import path of `fairseq_syntax.kernels.steps`."""

from fairseq_syntax.kernels.steps import StepProducts  # noqa: F401
