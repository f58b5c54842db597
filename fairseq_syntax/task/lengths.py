"""Decoding skips no line, since scores would miss it and later translations would move up a line."""

import logging
from typing import Any

import numpy as np
from fairseq import utils

from fairseq_syntax.common.errors import InputError

logger = logging.getLogger(__name__)

LINES_NAMED = 10


def keep_every_line(indices: np.ndarray, dataset: Any, limit: Any, model_limits: list[Any], first_line: int) -> Any:
    """Keep the lines over the task's `limit`, with a warning. A line over a stock model's own limit is an error."""
    model_limit = utils.resolve_max_positions(*model_limits)
    if over := dataset.filter_indices_by_size(indices, model_limit)[1]:
        raise InputError(
            f"{_name(over, first_line)} over the {model_limit} source and target positions of a stock model, and no "
            "line is skipped. Split the line, or raise max_source_positions or max_target_positions "
            "with --model-overrides."
        )
    if over := dataset.filter_indices_by_size(indices, limit)[1]:
        logger.warning("%s over the limit of %s positions, and translated all the same", _name(over, first_line), limit)
    return indices


def _name(indices: list[int], first_line: int) -> str:
    numbers = ", ".join(str(index + first_line) for index in sorted(indices)[:LINES_NAMED])
    more = f" and {len(indices) - LINES_NAMED} more" * (len(indices) > LINES_NAMED)
    return f"line {numbers} is" if len(indices) == 1 else f"lines {numbers}{more} are"
