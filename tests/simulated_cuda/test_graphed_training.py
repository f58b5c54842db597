"""Replayed training against fairseq's trainer, on other batches than the captured ones."""

import random
import re

import pytest
import torch
from helpers import ARCHITECTURES, WITH_TARGETS

from fairseq_syntax.common.cuda_graphs import replays
from fairseq_syntax.common.errors import InputError
from fairseq_syntax.model.batches import fixed_batches
from fairseq_syntax.model.kernels.dropout import Dropout
from fairseq_syntax.model.methods.tree_linear import MixedSequence, TreeLinear
from fairseq_syntax.model.parts import levels
from fairseq_syntax.training.criterion import FusedCriterion
from fairseq_syntax.training.graphed import passes
from fairseq_syntax.training.optimizer import FusedAdam
from simulated_cuda.passes import error
from simulated_cuda.updates import run_updates

LOGGED = ("loss", "nll_loss", "ppl", "wpb", "bsz", "gnorm", "clip", "lr", "num_updates", "tree_loss", "tree_accuracy")
VARIANTS = [(arch, "") for arch in ARCHITECTURES + WITH_TARGETS] + [
    ("forest_soa", "--targets-weight 0.5 --sentence-avg"),
    ("lstm_baseline", "--rnn-cell gru --decoder-layers 2 --weight-decay 0.5 --sentence-avg"),
    ("lstm_baseline", "--no-input-feeding --clip-norm 0"),
    ("lstm_sawr", "--live-parser --mix-parser-layers"),
    ("lstm_sawr", "--finetune-parser --parser-lr 0.002 --weight-decay 0.5"),
    ("bidirectional_tree", "--tree-coverage"),
    ("transformer_forest_soa", "--syntax-form added"),
]
TINY = "transformer_tree_linear"


@pytest.fixture(autouse=True)
def one_shape(monkeypatch):
    """So one graph, captured on one batch, serves all."""
    monkeypatch.setattr(fixed_batches, "MOST_SHAPES", 1)


def assert_alike(found, expected):
    assert error(found.change, expected.change) < 1e-3
    logs = [{name: run.log[name] for name in LOGGED if name in run.log} for run in (found, expected)]
    assert logs[0] == pytest.approx(logs[1], abs=0.011) and list(found.log) == list(expected.log)


@pytest.mark.parametrize(("arch", "flags"), VARIANTS)
def test_replays_make_the_updates_and_the_log_of_fairseqs_trainer(data_bin, arch, flags):
    replayed, plain = (run_updates(data_bin, arch, f"{flags} --graphs {mode}") for mode in ("on", "off"))
    assert_alike(replayed, plain)
    assert all(launches["replay"] for launches in replayed.launches) and not any(n["replay"] for n in plain.launches)


@pytest.mark.parametrize(
    ("kind", "arch"),
    [("t5", "transformer_tree_targets"), ("mbart", "transformer_baseline"), ("nllb", "transformer_baseline")],
)
def test_a_pretrained_model_trains_in_graphs_too(pretrained, kind, arch):
    base, data_bin = pretrained(kind)
    replayed, plain = (run_updates(data_bin, arch, f"--base-model hf:{base} --graphs {mode}") for mode in ("on", "off"))
    assert_alike(replayed, plain)
    assert all(launches["replay"] for launches in replayed.launches)


@pytest.mark.parametrize("flags", ["", "--fp16-no-flatten-grads"])
def test_a_fine_tuned_parser_keeps_its_own_rate_in_float16(data_bin, flags):
    """The decay is far larger than float16's rounding, so it shows the rate."""
    tuned = "--finetune-parser --parser-lr 0.002 --weight-decay 20 --graphs off"
    half = run_updates(data_bin, "lstm_sawr", f"{tuned} --fp16 --fp16-init-scale 1 {flags}")
    assert error(half.change.float(), run_updates(data_bin, "lstm_sawr", tuned).change) < 0.05


@pytest.mark.parametrize("arch", ["lstm_sawr", "transformer_tree_gru"])
def test_replays_in_bfloat16_stay_close_to_float32(data_bin, arch):
    rough, exact = (run_updates(data_bin, arch, flags) for flags in ("--graphs on --precision bf16", "--graphs off"))
    assert 1e-3 < error(rough.change, exact.change) < 0.1


def test_the_triton_programs_replay_too(own_bin, monkeypatch):
    """Triton's interpreter is slow, so the sentences are short and the rounds small."""
    monkeypatch.setattr(levels, "ROUND_MULTIPLE", 1)
    monkeypatch.setattr(fixed_batches, "MOST_MEMORY", 9)
    runs = ("--graphs on --kernels fused", "--graphs off")
    assert_alike(*(run_updates(own_bin, "tree_gru", f"{flags} --batch-size 2") for flags in runs))


@pytest.mark.parametrize("arch", ["lstm_sawr", "transformer_tree_gru", "transformer_tree_targets"])
def test_an_update_launches_four_operations_and_waits_only_to_log(data_bin, arch):
    run = run_updates(data_bin, arch, "--graphs on --precision bf16 --dropout 0.1 --log-interval 5", epochs=3)
    assert run.launches[3] == run.launches[6] == {"copy_": 1, "replay": 2, "fill_": 1}
    assert max(launches.total() for launches in run.launches[2:]) <= 10
    assert run.waits[2:] == [1, 0, 1, 1, 0, 0, 1]  # at the fifth update, and at the end of each epoch


def without_replays(monkeypatch):
    """The same padded batches, and so the same dropout masks, with every operation launched from Python."""

    def run(self, key, work, written):
        work()

    monkeypatch.setattr(replays.Replays, "run", run)


@pytest.mark.parametrize("arch", ["syntax_gcn", "transformer_pascal"])
def test_each_replay_draws_the_dropout_masks_of_its_update(data_bin, monkeypatch, arch):
    flags = f"--graphs on --dropout 0.3 {'--edge-dropout' if 'gcn' in arch else '--parent-ignoring'} 0.3"
    replayed = run_updates(data_bin, arch, flags)
    without_replays(monkeypatch)
    torch.testing.assert_close(replayed.change, run_updates(data_bin, arch, flags).change, atol=0, rtol=0)


def freeze_seed(monkeypatch):
    def drop(self, x):
        noise = (torch.arange(x.numel(), device=x.device) * next(seeds)).sin().view_as(x)
        return x * (noise > -0.5) if self.rate else x

    seeds = iter(range(1, 10**6))
    monkeypatch.setattr(Dropout, "forward", drop)


def freeze_token_count(monkeypatch):
    add, forward, tokens = passes.Passes.add, FusedCriterion.forward, [1]

    def counting_add(self, batch):
        tokens[0] = int(batch["layout"].views(batch["bytes"])["target"].ne(1).sum())
        add(self, batch)

    def divided(self, model, sample):
        loss, *rest = forward(self, model, sample)
        return loss / tokens[0], *rest

    monkeypatch.setattr(passes.Passes, "add", counting_add)
    monkeypatch.setattr(FusedCriterion, "forward", divided)


def freeze_rate(monkeypatch):
    step = FusedAdam.step_on_device

    def with_rate_of_host(self, weights, gradients, divisor, rate, skip):
        step(self, weights, gradients, divisor, torch.full_like(rate, self.get_lr()), skip)

    monkeypatch.setattr(FusedAdam, "step_on_device", with_rate_of_host)


FREEZES = pytest.mark.parametrize("freeze", [freeze_seed, freeze_token_count, freeze_rate])


@FREEZES
def test_the_comparison_of_these_tests_catches_what_a_graph_freezes(data_bin, monkeypatch, freeze):
    monkeypatch.setattr(replays, "replay_error", lambda replay, work, written: work())
    freeze(monkeypatch)
    replayed = run_updates(data_bin, TINY, "--graphs on --dropout 0.1")
    without_replays(monkeypatch)
    assert error(replayed.change, run_updates(data_bin, TINY, "--graphs on --dropout 0.1").change) > 1e-2


@FREEZES
def test_the_check_on_the_users_device_catches_it_too(data_bin, monkeypatch, freeze):
    freeze(monkeypatch)
    with pytest.raises(InputError, match="a replay differs from the plain work"):
        run_updates(data_bin, TINY, "--graphs on --dropout 0.1")


def with_changed_embeddings(change):
    def plant(monkeypatch):
        forward = TreeLinear.forward
        monkeypatch.setattr(TreeLinear, "forward", lambda self, x, *rest: forward(self, change(x), *rest))

    return plant


def fail_in_captures(failure, after=0):
    def plant(monkeypatch):
        captures = iter(range(10**6))

        def change(x):
            if torch.cuda.is_current_stream_capturing() and next(captures) >= after:
                failure(x)
            return x

        with_changed_embeddings(change)(monkeypatch)

    return plant


def run_out_of_memory(x):
    raise torch.OutOfMemoryError("CUDA out of memory.")


def leave_axes_out(monkeypatch):
    monkeypatch.setattr(MixedSequence, "axes", {})


def follow_updates(monkeypatch):
    monkeypatch.setattr(TreeLinear, "set_num_updates", lambda self, count: None, raising=False)


def in_two_shapes(plant):
    return lambda monkeypatch: (monkeypatch.setattr(fixed_batches, "MOST_SHAPES", 3), plant(monkeypatch))


OBSTACLES = {
    "layer drop chooses": ("--decoder-layerdrop 0.3", None),
    "it has --checkpoint-activations": ("--checkpoint-activations", None),
    "it has --valid-subset train": ("--valid-subset train", None),
    "its trial failed": ("", lambda patch: patch.setattr(passes.Passes, "on_device", None)),
    "the optimizer is not fused_adam": ("--optimizer adam", None),
    "the criterion is not fused": ("--criterion label_smoothed_cross_entropy", None),
    "a module follows the number of updates": ("", follow_updates),
    "waits for the GPU at .*test_graphed_training.py": ("", with_changed_embeddings(lambda x: x + 0 * x.sum().item())),
    "draws random numbers on the host": ("", with_changed_embeddings(lambda x: x + 0 * random.random())),
    "padding changes its gradients": ("", with_changed_embeddings(lambda x: x * x.size(1))),
    "its `axes` do not declare": ("", leave_axes_out),
    "its capture failed .*not permitted": ("", fail_in_captures(lambda x: x.sum().item())),
    "its capture ran out of memory": ("", fail_in_captures(run_out_of_memory, after=1)),
    "ran out of memory": ("", in_two_shapes(fail_in_captures(run_out_of_memory, after=2))),  # during training
    "fits none of the epoch's shapes": ("", lambda patch: patch.setattr(fixed_batches, "MOST_MEMORY", 0)),
    "have over 0 shapes": ("", lambda patch: patch.setattr(passes, "MOST_GRAPHS", 0)),
}


def test_a_capture_gets_a_second_try_with_the_cache_emptied(data_bin, monkeypatch):
    failures = [1]
    fail_in_captures(lambda x: failures and failures.pop() and run_out_of_memory(x), after=1)(monkeypatch)
    assert all(launches["replay"] for launches in run_updates(data_bin, TINY, "--graphs on").launches) and not failures


@pytest.mark.parametrize("reason", OBSTACLES)
def test_what_cannot_be_captured_takes_the_plain_path_and_is_named_once(data_bin, monkeypatch, caplog, reason):
    flags, plant = OBSTACLES[reason]
    with monkeypatch.context() as patch:
        plant and plant(patch)
        with pytest.raises(InputError, match=f"{reason}.*Give --graphs auto or off"):
            run_updates(data_bin, TINY, f"{flags} --graphs on")
    plant and plant(monkeypatch)
    assert_alike(*(run_updates(data_bin, TINY, f"{flags} --graphs {mode}") for mode in ("auto", "off")))
    assert len(re.findall(f"takes the plain path without CUDA graphs, since .*{reason}", caplog.text)) == 1
