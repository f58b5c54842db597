"""Decoding a dataset from Python, in the batches that fairseq's commands would make."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from fairseq import utils
from fairseq.data import FairseqDataset
from fairseq.models import BaseFairseqModel
from fairseq.tasks import FairseqTask

from fairseq_syntax.search.generator import Hypothesis


def batches_of(
    task: FairseqTask, models: Sequence[BaseFairseqModel], dataset: FairseqDataset, **sizes: Any
) -> Sequence[np.ndarray]:
    """List the sentences of each batch. `sizes` are fairseq's `max_tokens`, `max_sentences` and so on."""
    limits = utils.resolve_max_positions(task.max_positions(), *(model.max_positions() for model in models))
    return task.get_batch_iterator(dataset, max_positions=limits, disable_iterator_cache=True, **sizes).frozen_batches


def decode(
    task: Any, models: Sequence[BaseFairseqModel], generator: Any, dataset: FairseqDataset, sentences: np.ndarray
) -> tuple[dict[int, list[Hypothesis]], dict[str, Any]]:
    """Translate one batch. Return the hypotheses by sentence, in the batch's order, and the batch on the device."""
    batch = dataset.collater([dataset[index] for index in sentences])
    ids, batch = batch["id"].tolist(), utils.apply_to_sample(lambda t: t.to(task.device, non_blocking=True), batch)
    return dict(zip(ids, task.inference_step(generator, models, batch), strict=True)), batch
