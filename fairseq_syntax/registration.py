"""Importing this registers the task, the architectures, the optimizer and the criterion with fairseq."""

import fairseq_syntax.model.architectures
import fairseq_syntax.task
import fairseq_syntax.training  # noqa: F401
