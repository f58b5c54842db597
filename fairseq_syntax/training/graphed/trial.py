"""Trying the graphs on a few sentences, before training depends on them. It changes no weight."""

from collections.abc import Sequence

import numpy as np
import torch
from fairseq import utils
from torch import Tensor, nn

from fairseq_syntax.data.fixed_batches import FixedBatch, FixedBatches
from fairseq_syntax.data.shapes import Shape, shapes_of
from fairseq_syntax.training.graphed.passes import Passes

SENTENCES, MORE_ROOM = 3, 2
# A weight's gradient may differ by this share of its own size, plus this share of the whole gradient's.
OWN_TOLERANCE, WHOLE_TOLERANCE = 2e-2, 1e-4


def passes_trial(passes: Passes, batches: FixedBatches, sentences: Sequence[int]) -> bool:
    """Check that padding changes no gradient, and that a graph of one batch replays another as the plain passes do."""
    dataset, sentences = batches.dataset, np.resize(sentences, SENTENCES + 1).tolist()
    parts = sentences[:1], sentences[1:]
    shape = Shape(*(shapes_of(dataset, parts).max(0) + MORE_ROOM).tolist())
    room = batches.room_for(parts, shape)
    first, second = (batches.padded([dataset[index] for index in part], shape, room) for part in parts)
    if first["layout"] != second["layout"]:
        passes.replays.give_up("a feed makes tensors of varying sizes that its `axes` do not declare")
    elif not _padding_is_harmless(passes, second, dataset.collater([dataset[index] for index in parts[1]])):
        passes.replays.give_up("padding changes its gradients")
    else:
        passes.model.train()
        for batch in (first, second):
            passes.totals.buffer.zero_()
            if passes.replays.is_on:
                passes.add(batch)
    passes.totals.buffer.zero_()
    return passes.replays.is_on


def _padding_is_harmless(passes: Passes, padded: FixedBatch, plain: dict) -> bool:
    """Compare in float32 and without dropout. Only cuDNN's layers train, since it refuses gradients otherwise."""
    for module in passes.model.modules():
        module.training = isinstance(module, nn.RNNBase)

    def gradients(sample: dict) -> list[Tensor]:
        loss = passes.criterion(passes.model, sample)[0]
        return list(torch.autograd.grad(loss, passes.weights, allow_unused=True, materialize_grads=True))

    expected = gradients(utils.move_to_cuda(plain))
    differences = torch._foreach_sub(gradients(passes.on_device(padded)), expected)
    sizes, errors = (torch.stack(torch._foreach_norm(tensors)).cpu() for tensors in (expected, differences))
    is_diverged = not sizes.isfinite().all()  # then the first update says so
    return is_diverged or bool((errors <= OWN_TOLERANCE * sizes + WHOLE_TOLERANCE * sizes.norm()).all())
