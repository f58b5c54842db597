"""A checkpoint's record of where it was trained."""

from argparse import Namespace

import pytest
import torch
from helpers import train

from fairseq_syntax.training import machine
from fairseq_syntax.training.precision import precision_name, training_setting
from fairseq_syntax.version import VERSION


def machines(checkpoint):
    return torch.load(checkpoint)["task_state"]["machines"]


def precisions(checkpoint):
    return [entry["precision"] for entry in machines(checkpoint)]


@pytest.mark.parametrize("arch", ["lstm_baseline", "transformer"])
def test_each_kind_of_attempt_is_recorded_once_and_a_finetuning_starts_anew(data_bin, tmp_path, arch):
    path = train(data_bin, arch, tmp_path, updates=1)
    here = {"threads": 1, "hardware": machine.processor_name(), "devices": 1, "version": machine.code_version()}
    assert machines(path) == [{"precision": "fp32", **here}]
    assert precisions(train(data_bin, arch, tmp_path, "--precision", "bf16", updates=2)) == ["fp32", "bf16"]
    assert precisions(train(data_bin, arch, tmp_path, updates=3)) == ["fp32", "bf16"]
    assert precisions(train(data_bin, arch, tmp_path / "tuned", "--finetune-from-model", path, updates=1)) == ["fp32"]


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16"), (False, "fp32")])
def test_auto_is_recorded_as_what_it_chose(data_bin, tmp_path, monkeypatch, native, precision):
    monkeypatch.setattr("fairseq_syntax.training.precision.has_native_bfloat16", lambda device: native)
    assert precisions(train(data_bin, "lstm_baseline", tmp_path, "--precision", "auto", updates=1)) == [precision]


@pytest.mark.parametrize(
    ("flag", "device", "name"), [("fp16", "cuda", "fp16"), ("amp", "cuda", "amp"), ("amp", "cpu", "fp32")]
)
def test_fairseqs_own_precisions_are_named_by_their_effect(flag, device, name):
    cfg = Namespace(**{"fp16": False, "amp": False, flag: True})
    assert precision_name(training_setting(cfg, torch.device(device), bfloat16=False)) == name


def test_the_version_has_a_commit_only_in_a_clone(tmp_path, monkeypatch):
    git = tmp_path / "git"
    git.write_text("#!/bin/sh\necho 0a1b2c3\n")
    git.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(machine, "__file__", str(tmp_path / "fairseq_syntax/training/machine.py"))
    uncached, release = machine.code_version.__wrapped__, VERSION
    assert uncached() == release
    (tmp_path / ".git").mkdir()
    assert uncached() == f"{release}+0a1b2c3"
    git.unlink()
    assert uncached() == release
