"""Trying the graphs on a few sentences, before training depends on them. It changes no weight."""

import random
from collections.abc import Sequence

import numpy as np
import torch
from fairseq import utils
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.batches.fixed_batches import FixedBatch, FixedBatches
from fairseq_syntax.model.batches.shapes import Shape, shapes_of
from fairseq_syntax.training.graphed.passes import Passes

SENTENCES, MORE_ROOM = 3, 2
# A weight's gradient may differ by this share of its own size, plus this share of the whole gradient's.
OWN_TOLERANCE, WHOLE_TOLERANCE = 2e-2, 1e-4


def passes_trial(passes: Passes, batches: FixedBatches, sentences: Sequence[int]) -> bool:
    """Check that padding changes no gradient, and that a graph of one batch replays another as the plain passes do."""
    try:
        fault = _find_fault(passes, batches, np.resize(sentences, SENTENCES + 1).tolist())
    except InputError:
        raise
    except Exception as error:  # if the model is at fault, the plain path fails too, with the whole traceback
        fault = f"its trial failed ({type(error).__name__}: {' '.join(str(error).split())[:200]})"
    if fault and passes.replays.is_on:
        passes.replays.give_up(fault)
    passes.totals.buffer.zero_()
    return passes.replays.is_on


def _find_fault(passes: Passes, batches: FixedBatches, sentences: list[int]) -> str | None:
    dataset, parts = batches.dataset, (sentences[:1], sentences[1:])
    shape = Shape(*(shapes_of(dataset, parts).max(0) + MORE_ROOM).tolist())
    room = batches.room_for(parts, shape)
    first, second = (batches.padded([dataset[index] for index in part], shape, room) for part in parts)
    if first["layout"] != second["layout"]:
        return "a feed makes tensors of varying sizes that its `axes` do not declare"
    if not _padding_is_harmless(passes, second, dataset.collater([dataset[index] for index in parts[1]])):
        return "padding changes its gradients"
    passes.model.train()
    before = _random_state_of_host()
    passes.add(first)  # which is captured
    if _random_state_of_host() != before:
        return "it draws random numbers on the host"
    passes.totals.buffer.zero_()
    passes.add(second)  # which is checked
    return None


def _random_state_of_host() -> tuple:
    numpy_state: tuple = tuple(np.random.get_state())
    return torch.get_rng_state().tolist(), numpy_state[1].tolist(), numpy_state[2], random.getstate()


def _padding_is_harmless(passes: Passes, padded: FixedBatch, plain: dict) -> bool:
    """Compare in float32 and without dropout. Only cuDNN's layers train, since it refuses gradients otherwise."""
    for module in passes.model.modules():
        module.training = isinstance(module, nn.RNNBase)

    def gradients(sample: dict) -> list[Tensor]:
        with torch.backends.cudnn.flags(torch.backends.cudnn.enabled, allow_tf32=False):  # or it rounds to ten bits
            loss = passes.criterion(passes.model, sample)[0]
            return list(torch.autograd.grad(loss, passes.weights, allow_unused=True, materialize_grads=True))

    expected = gradients(utils.move_to_cuda(plain))
    differences = torch._foreach_sub(gradients(passes.on_device(padded)), expected)
    sizes, errors = (torch.stack(torch._foreach_norm(tensors)).cpu() for tensors in (expected, differences))
    is_diverged = not sizes.isfinite().all()  # then the first update says so
    return is_diverged or bool((errors <= OWN_TOLERANCE * sizes + WHOLE_TOLERANCE * sizes.norm()).all())
