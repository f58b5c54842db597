"""Importing this registers the task, the architectures, the optimizer and the criterion with fairseq."""

import fairseq_syntax.models
import fairseq_syntax.tasks
import fairseq_syntax.training  # noqa: F401
