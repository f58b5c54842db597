"""Batches in a few shapes: padding changes no loss and no gradient, and stays small."""

import numpy as np
import pytest
import torch
from helpers import ARCHITECTURES, make_batch, make_model, make_task

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.batches import fixed_batches
from fairseq_syntax.model.batches.fixed_batches import FixedBatches
from fairseq_syntax.model.batches.shapes import Shape, group, positions_of, shapes_of
from fairseq_syntax.model.parts import levels
from fairseq_syntax.training.criterion import FusedCriterion

VARIANTS = [(arch, {}) for arch in ARCHITECTURES] + [
    ("bidirectional_tree", {"tree_coverage": True}),
    ("bidirectional_tree", {"syntax_form": "added"}),
    ("transformer_forest_soa", {"syntax_form": "added"}),
    ("lstm_baseline", {"no_input_feeding": True}),
]


def unpacked(batch):
    return batch["layout"].views(batch["bytes"])


def loss_and_gradients(task, model, batch):
    loss = FusedCriterion(task, False, 0.1)(model, batch)[0]
    return loss, torch.autograd.grad(loss, [weight for weight in model.parameters() if weight.requires_grad])


def assert_padding_is_harmless(task, model):
    sentences = [0, 1, 3, 4]
    plain, dataset = make_batch(task, sentences), task.dataset("train")
    batches, shape = FixedBatches(dataset, [sentences]), Shape(*(shapes_of(dataset, [sentences])[0] + 3).tolist())
    room = {axis: size + 2 for axis, size in batches.room_for([sentences], shape).items()}
    padded = unpacked(batches.padded([dataset[index] for index in sentences], shape, room))
    assert padded["target"].shape == (7, plain["target"].size(1) + 3)
    torch.testing.assert_close(loss_and_gradients(task, model, padded), loss_and_gradients(task, model, plain))


@pytest.mark.parametrize(("arch", "options"), VARIANTS)
def test_padding_changes_no_loss_and_no_gradient(any_bin, request, monkeypatch, arch, options):
    monkeypatch.setattr(levels, "ROUND_MULTIPLE", 1)  # so that a depth takes several rounds
    monkeypatch.setattr(levels, "ROUNDS_WANTED", 40)
    task = make_task(request.getfixturevalue("data_bin") if "sawr" in arch else any_bin)
    assert_padding_is_harmless(task, make_model(task, arch, **options).double())


def test_padding_is_harmless_with_a_live_parser_and_targets_padded_on_the_left(data_bin):
    task = make_task(data_bin, left_pad_target=True)
    assert_padding_is_harmless(task, make_model(task, "lstm_sawr", finetune_parser=True).double())


@pytest.mark.parametrize("arch", [arch for arch in ARCHITECTURES if arch.startswith("transformer")])
def test_batches_of_one_shape_have_one_layout(data_bin, monkeypatch, arch):
    monkeypatch.setattr(fixed_batches, "MOST_SHAPES", 1)
    task = make_task(data_bin)
    make_model(task, arch), task.load_dataset("train")
    epoch = [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9, 10]]
    batches = FixedBatches(task.dataset("train"), epoch)
    assert len({batches.of(batch)["layout"] for batch in epoch}) == 1


def test_a_batch_that_needs_more_room_than_the_sampled_ones_gets_it(data_bin):
    task = make_task(data_bin)
    model = make_model(task, "tree_gru").double()
    plain = make_batch(task, [0, 1])
    batches = FixedBatches(task.dataset("train"), [[0, 1]])
    batches.own_rooms = {shape: dict.fromkeys(room, 1) for shape, room in batches.own_rooms.items()}
    padded = unpacked(batches.of([0, 1]))
    torch.testing.assert_close(loss_and_gradients(task, model, padded), loss_and_gradients(task, model, plain))


@pytest.mark.parametrize("sizes", [{"max_sentences": 80}, {"max_tokens": 4096}])
def test_an_epoch_needs_few_shapes_and_little_padding(sizes):
    random = np.random.default_rng(1)
    source = np.sort(random.gamma(4, 7, 100_000).astype(int) + 2)
    target = (source * random.lognormal(0, 0.25, len(source))).astype(int) + 2
    order, shapes = np.lexsort((target, source)), []
    while len(order):
        longest = np.maximum.accumulate(np.maximum(source, target)[order[:2000]])
        count = sizes.get("max_sentences") or (longest * np.arange(1, len(longest) + 1) <= sizes["max_tokens"]).sum()
        batch, order = order[:count], order[count:]
        shapes.append([len(batch), *[source[batch].max()] * 2, target[batch].max(), target[batch].sum()])
    shapes = np.array(shapes)
    groups = group(shapes, 64)
    assert len(groups) <= 64 and sorted(np.concatenate(groups)) == list(range(len(shapes)))
    padded = sum(len(members) * positions_of(shapes[members].max(0)) for members in groups)
    assert padded <= 1.2 * positions_of(shapes).sum()


def test_a_shape_far_larger_than_any_batch_is_left_out(data_bin, monkeypatch):
    monkeypatch.setattr(fixed_batches, "MOST_SHAPES", 1)
    task = make_task(data_bin)
    task.load_dataset("train")
    dataset = task.dataset("train")
    dataset.encoder_lengths[0] = 1000
    batches = FixedBatches(dataset, [[0], list(range(1, 12))])
    assert not batches.of([0])["is_planned"] and unpacked(batches.of([0]))["target"].size(0) == 1


def test_an_axis_of_a_tensor_that_the_batch_lacks_is_named(data_bin):
    task = make_task(data_bin)
    make_model(task, "tree_linear").feeds[0].axes = {"label": "batch labels"}
    task.load_dataset("train")
    with pytest.raises(InputError, match=r"MixedSequence\.axes names label, which its batch lacks"):
        FixedBatches(task.dataset("train"), [[0]])
