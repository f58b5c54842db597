"""The commands in graphs: checkpoints, resuming, divergence, several devices, and each way to translate."""

import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from fairseq_cli import hydra_train
from helpers import (
    FUSED,
    PLUGIN,
    as_flags,
    free_port,
    generate,
    interactive,
    make_task,
    scores,
    syntax,
    tiny_sizes,
    train,
    training_flags,
    translations,
    weights,
)

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.training.criterion import FusedCriterion
from fairseq_syntax.training.graphed.passes import Passes
from simulated_cuda.device.machine import simulated_gpu
from simulated_cuda.device.tensors import OPERATIONS, WAITS

TESTS = Path(__file__).parents[1]
ARCH = "transformer_tree_gru"
FLAGS = [*FUSED, "--kernels", "plain", "--adam-eps", 0.01, "--batch-size", 4, "--batch-size-valid", 16]
FLAGS += ["--encoder-layers", 1, "--decoder-layers", 1, "--activation-fn", "gelu", "--graphs", "on"]


def train_on_gpu(data_bin, folder, *flags, updates=4, arch=ARCH):
    with simulated_gpu():
        return train(data_bin, arch, folder, *FLAGS, *flags, updates=updates, cpu=False)


def logged(caplog):
    """The figures of the lines for training and validation, other than times and memory."""
    lines = [record.getMessage() for record in caplog.records if record.name in ("train", "train_inner", "valid")]
    caplog.clear()
    found = re.findall(r"(\w+)[= ](\d[\d.e-]*)", " ".join(lines))
    return [(name, float(value)) for name, value in found if not re.search("wall|wps|ups|gb_free|ppl", name)]


@pytest.mark.parametrize("flags", [[], ["--update-freq", 2, "--eval-bleu", "--eval-bleu-args", '{"max_len_b": 5}']])
def test_the_log_and_the_checkpoint_are_the_same_on_either_path(data_bin, tmp_path, caplog, flags):
    caplog.set_level("INFO")
    results = []
    flags = [*flags, "--log-format", "simple", "--log-interval", 2, "--save-interval-updates", 3]
    for mode in ("on", "off"):
        state = torch.load(train_on_gpu(data_bin, tmp_path / mode, *flags, "--graphs", mode))
        groups = state["last_optimizer_state"].pop("param_groups")
        results.append(([state["model"], state["last_optimizer_state"]], groups, dict(enumerate(logged(caplog)))))
    (tensors, groups, log), (plain_tensors, plain_groups, plain_log) = results
    torch.testing.assert_close(tensors, plain_tensors, atol=1e-5, rtol=1e-4)
    assert groups == plain_groups and len(log) > 40
    assert log == {place: (name, pytest.approx(value, abs=0.011)) for place, (name, value) in plain_log.items()}


def test_a_resumed_run_equals_an_unbroken_one_and_can_leave_the_graphs(data_bin, tmp_path):
    flags = ["--dropout", 0.2, "--disable-validation", "--weight-decay", 0.1]
    unbroken = weights(train_on_gpu(data_bin, tmp_path / "unbroken", *flags, updates=7))
    for updates in (2, 3, 7):  # within an epoch, and at its end
        resumed = weights(train_on_gpu(data_bin, tmp_path / "resumed", *flags, updates=updates))
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)
    for updates, mode in ((2, "on"), (3, "off"), (5, "on")):
        mixed = weights(train_on_gpu(data_bin, tmp_path / "mixed", "--graphs", mode, updates=updates))
    plain = weights(train(data_bin, ARCH, tmp_path / "cpu", *FLAGS, "--graphs", "auto", updates=5))
    torch.testing.assert_close(mixed, plain, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("flags", [[], ["--save-interval-updates", 5, "--disable-validation"]])
def test_a_gradient_that_is_not_finite_changes_no_weight_and_ends_the_run(data_bin, tmp_path, monkeypatch, flags):
    sound = torch.load(train_on_gpu(data_bin, tmp_path / "sound", "--weight-decay", 0.1, updates=3))
    initial_seed, factors = 1, {}
    add, forward = Passes.add, FusedCriterion.forward

    def add_badly(self, batch):  # fairseq seeds each update with the run's seed plus the number of earlier updates
        factors.setdefault(self.criterion, torch.ones((), device="cuda"))
        factors[self.criterion].fill_(math.nan if torch.initial_seed() == initial_seed + 3 else 1)
        add(self, batch)

    def scaled(self, model, sample):
        loss, *rest = forward(self, model, sample)
        return loss * factors.get(self, 1), *rest

    monkeypatch.setattr(Passes, "add", add_badly)
    monkeypatch.setattr(FusedCriterion, "forward", scaled)
    with pytest.raises(FloatingPointError, match="gradients are Nan/Inf in update 4"):
        train_on_gpu(data_bin, tmp_path, "--weight-decay", 0.1, *flags, updates=9)
    crashed = torch.load(tmp_path / "crash.pt")
    for part in (lambda state: state["model"], lambda state: state["last_optimizer_state"]["state"]):
        torch.testing.assert_close(part(crashed), part(sound), atol=0, rtol=0)
    assert crashed["optimizer_history"][-1]["num_updates"] == 3 and not (tmp_path / "checkpoint_last.pt").exists()


def test_the_module_that_diverged_is_named(data_bin, tmp_path, caplog):
    with pytest.raises(FloatingPointError, match="gradients are Nan/Inf"):
        train_on_gpu(data_bin, tmp_path, "--lr", 1e30)
    assert re.search(r"(NaN|Inf) detected in output of \w+", caplog.text)


def test_a_batch_that_fits_no_memory_is_skipped_as_in_fairseq(data_bin, tmp_path, monkeypatch, caplog):
    add, failures = Passes.add, [1, 2]

    def failing(self, batch):
        if torch.initial_seed() == 2 and failures and failures.pop():
            raise torch.OutOfMemoryError("CUDA out of memory.")
        add(self, batch)

    monkeypatch.setattr(Passes, "add", failing)
    state = torch.load(train_on_gpu(data_bin, tmp_path, "--graphs", "auto", "--max-epoch", 1, "--save-interval", 1))
    assert state["optimizer_history"][-1]["num_updates"] == 2 and "and is skipped" in caplog.text


def test_a_validation_without_memory_takes_that_of_the_graphs(data_bin, tmp_path, monkeypatch):
    flags, forward, start, started = ["--validate-interval-updates", 2], FusedCriterion.forward, Passes.__init__, []
    expected = weights(train_on_gpu(data_bin, tmp_path / "roomy", *flags))

    def cramped(self, model, sample):
        if not torch.is_grad_enabled() and started[0].replays.graphs:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(self, model, sample)

    monkeypatch.setattr(Passes, "__init__", lambda self, *rest: started.append(self) or start(self, *rest))
    monkeypatch.setattr(FusedCriterion, "forward", cramped)
    torch.testing.assert_close(weights(train_on_gpu(data_bin, tmp_path, *flags)), expected, atol=0, rtol=0)


@pytest.mark.parametrize("flags", [[], ["--update-freq", 2, "--batch-size", 2]])
def test_two_devices_make_the_updates_of_one(data_bin, tmp_path, flags):
    """Three batches an epoch leave one device without any in every second update."""
    model = ["--arch", ARCH, *as_flags(tiny_sizes(ARCH)), *training_flags(tmp_path, 4, cpu=False), "--lr", 0.004]
    devices = ["--distributed-backend", "gloo", "--ddp-backend", "legacy_ddp", "--distributed-world-size", 2]
    command = [sys.executable, "-m", "simulated_cuda.one_device", data_bin, *PLUGIN, *model, *FLAGS, *flags, *devices]
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2", "LOCAL_RANK": "0"}
    processes = [
        subprocess.Popen(
            [*map(str, command), "--distributed-no-spawn"],
            cwd=TESTS,
            env=os.environ | place | {"RANK": rank},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    for process in processes:
        assert json.loads(process.communicate(timeout=240)[0].splitlines()[-1])["replay"] >= 4
    alone = [*FLAGS, *flags, "--graphs", "off", "--update-freq", 4 if flags else 2]
    expected = weights(train(data_bin, ARCH, tmp_path / "alone", *alone, updates=4))
    torch.testing.assert_close(weights(tmp_path / "checkpoint_last.pt"), expected, atol=1e-5, rtol=0)


def test_each_shard_gets_its_own_shapes(corpus, data_bin, tmp_path):
    syntax("prepare", "--like", data_bin, "--trainpref", corpus / "test", "--destdir", tmp_path / "shard")
    shards = f"{data_bin}:{tmp_path / 'shard'}"
    ends = [weights(train_on_gpu(shards, tmp_path / mode, "--graphs", mode, updates=7)) for mode in ("on", "off")]
    torch.testing.assert_close(*ends, atol=1e-5, rtol=1e-4)


def test_hydra_trains_in_graphs(data_bin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = ["common.user_dir=fairseq_syntax", "task=syntax_translation", f"task.data={data_bin}", "task.graphs=on"]
    settings += ["model=lstm_sawr", *(f"model.{name}={size}" for name, size in tiny_sizes("lstm").items())]
    settings += ["optimizer=fused_adam", "criterion=fused_label_smoothed_cross_entropy", "task.kernels=plain"]
    settings += ["dataset.batch_size=8", "dataset.num_workers=1", "optimization.max_update=3"]
    OPERATIONS.clear()
    with simulated_gpu(), mock.patch.object(sys, "argv", ["train", *settings, f"checkpoint.save_dir={tmp_path}"]):
        hydra_train.cli_main()
    assert OPERATIONS["replay"] >= 6 and (tmp_path / "checkpoint_last.pt").exists()


def test_the_manuals_method_needs_no_more_code(data_bin, tmp_path, own_architectures):
    page = (TESTS.parent / "docs/extending.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {"__name__": __name__})
    ends = [
        weights(train_on_gpu(data_bin, tmp_path / mode, "--graphs", mode, arch="transformer_sawr_tree_depth"))
        for mode in ("on", "off")
    ]
    torch.testing.assert_close(*ends, atol=1e-5, rtol=1e-4)


def test_each_command_translates_in_graphs(corpus, data_bin, tmp_path):
    model, text, short = train(data_bin, "tree_gru", tmp_path), corpus / "valid.en", ["--max-len-b", 7, "--nbest", 2]
    syntax("export", data_bin, "--path", model, "--out", tmp_path / "model")
    commands = [
        lambda *flags: generate(data_bin, model, *short, *flags),
        lambda *flags: interactive(data_bin, model, text, *short, *flags),
    ]
    for command in commands:
        OPERATIONS.clear()
        with simulated_gpu():
            found = command("--graphs", "on")
        assert OPERATIONS["replay"] and translations(found) == translations(expected := command())
        assert scores(found) == pytest.approx(scores(expected), abs=1e-3)
    for mode in ("on", "off"):
        OPERATIONS.clear()
        with simulated_gpu():
            found = syntax("translate", tmp_path / "model", text, "--max-len-b", 7, "--graphs", mode)
        assert bool(OPERATIONS["replay"]) == (mode == "on")
        assert found == syntax("translate", tmp_path / "model", text, "--max-len-b", 7)


def test_a_sentence_is_spelled_with_one_wait(data_bin):
    dictionary = make_task(data_bin).src_dict
    with simulated_gpu():
        tokens = torch.arange(2, 9, device="cuda")
        WAITS.clear()
        assert dictionary.string(tokens) == " ".join(dictionary.symbols[3:9]) and WAITS.total() == 1


def test_graphs_on_needs_a_gpu(data_bin, tmp_path):
    with pytest.raises(InputError, match="--graphs on needs a GPU"):
        train(data_bin, ARCH, tmp_path, *FLAGS)
    with pytest.raises(InputError, match="--graphs on needs a GPU"):
        generate(data_bin, train(data_bin, "lstm_baseline", tmp_path), "--graphs", "on")
