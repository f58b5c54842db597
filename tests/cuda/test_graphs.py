"""--cuda-graphs: a replay gives what the plain pass gives, whatever was recorded before it."""

import copy

import pytest
import torch
from helpers import make_batch, make_model, make_task

from cuda.passes import error, moved, train_step
from cuda.simulated.machine import simulated_gpu
from cuda.simulated.tensors import DEVICE, OPERATIONS
from fairseq_syntax.kernels import graphs
from fairseq_syntax.kernels.choice import enable_graphs
from fairseq_syntax.training.criterion import FusedCriterion

# Each with the number of its parts that are replayed.
MODELS = [
    ("lstm_baseline", {}, 1),
    ("lstm_baseline", {"rnn_cell": "gru", "decoder_layers": 2}, 1),
    ("lstm_baseline", {"no_input_feeding": True}, 0),
    ("bidirectional_tree", {"tree_coverage": True}, 0),
    ("forest_soa", {}, 1),
    ("transformer_sawr", {}, 2),
    ("transformer_pascal", {}, 1),
    ("transformer_forest_soa", {"syntax_form": "added"}, 2),  # its encoder runs twice in a pass
    ("transformer_baseline", {"checkpoint_activations": True}, 0),
]


def with_graphs(model):
    model = copy.deepcopy(model).to(DEVICE)
    enable_graphs(model, DEVICE)
    return model


def on_device(model, batch):
    return moved(model, batch)[1]


def recordings(model):
    return [len(module.recordings) for module in model.modules() if isinstance(module, graphs.Graphs)]


@pytest.mark.parametrize(("arch", "options", "parts"), MODELS)
def test_replays_give_the_gradients_of_each_new_batch(data_bin, arch, options, parts):
    task = make_task(data_bin)
    model = make_model(task, arch, **options)
    batches = [make_batch(task, indices) for indices in ([0, 1], [2, 3, 4], [1, 5], [0, 1])]
    expected = [train_step(task, model, batch).gradients for batch in batches]
    with simulated_gpu():
        tested = with_graphs(model)
        for batch, gradients in zip(batches, expected, strict=True):
            step = train_step(task, tested, on_device(model, batch))
            assert error(step.gradients, gradients) < 1e-4 and step.waits == {}
            assert OPERATIONS["graph"] == 2 * parts
    assert all(count < len(batches) for count in recordings(tested))


@pytest.mark.parametrize("arch", ["lstm_baseline", "transformer_baseline"])
def test_a_replay_drops_what_its_seed_says(data_bin, monkeypatch, arch):
    task = make_task(data_bin)
    model, batch = make_model(task, arch, dropout=0.3).train(), make_batch(task, [0])

    def gradients(tested, seed):
        torch.manual_seed(seed)
        return train_step(task, tested, on_device(model, batch), "bf16", fused=True).gradients

    with simulated_gpu():
        tested = with_graphs(model)
        replayed = [gradients(tested, seed) for seed in (1, 2)]
        monkeypatch.setattr(graphs, "MOST_SHAPES", 0)
        unrecorded = [gradients(with_graphs(model), seed) for seed in (1, 2)]
    assert not OPERATIONS["graph"] and error(*replayed) > 0.1
    torch.testing.assert_close(replayed, unrecorded)


def test_gradients_add_up_over_batches_and_follow_the_weights(data_bin):
    task = make_task(data_bin)
    model, criterion = make_model(task, "transformer_baseline"), FusedCriterion(task, False, 0.1)
    batches = [make_batch(task, [index]) for index in (0, 1)]

    def weights_after_two_updates(trained, batches):
        optimizer = torch.optim.SGD(trained.parameters(), lr=0.01)
        for _ in range(2):
            optimizer.zero_grad()
            for batch in batches:
                with torch.autocast("cuda", torch.bfloat16):
                    loss = criterion(trained, batch)[0]
                loss.backward()
            optimizer.step()
        return torch.cat([weight.detach().cpu().flatten() for weight in trained.parameters()])

    start = torch.cat([weight.detach().flatten() for weight in model.parameters()])
    with simulated_gpu():
        batches = [on_device(model, batch) for batch in batches]
        found, expected = (
            weights_after_two_updates(trained, batches)
            for trained in (with_graphs(model), copy.deepcopy(model).to(DEVICE))
        )
    assert error(found - start, expected - start) < 0.02


def test_a_second_backward_pass_is_refused(data_bin):
    task = make_task(data_bin)
    model, batch = make_model(task, "lstm_baseline"), make_batch(task, [0])
    with simulated_gpu():
        tested = with_graphs(model)
        features = tested(**on_device(model, batch)["net_input"])[0].sum()
        weight = tested.decoder.embed_tokens.weight
        torch.autograd.grad(features, weight, retain_graph=True)
        with pytest.raises(RuntimeError, match="Leave out --cuda-graphs"):
            torch.autograd.grad(features, weight)


def test_validation_hooks_and_copies_use_no_graph(data_bin):
    task = make_task(data_bin)
    model, batch = make_model(task, "transformer_baseline"), make_batch(task, [0])
    with simulated_gpu():
        tested, batch = with_graphs(model), on_device(model, batch)
        with torch.no_grad():
            tested(**batch["net_input"])
        assert recordings(tested) == [0, 0]
        train_step(task, tested, batch)
        assert recordings(tested) == [1, 1] and recordings(copy.deepcopy(tested)) == [0, 0]
        called = set()
        for module in tested.modules():
            module.register_forward_hook(lambda module, *_: called.add(module))
        train_step(task, tested, batch)
    assert tested.decoder.backbone.layers[0] in called and not OPERATIONS["graph"]
