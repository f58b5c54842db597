"""`export --average` takes models that share a start, and no others."""

import shutil

import pytest
from helpers import syntax, syntax_error, syntax_log, train

STOCK_TASK = ["--task", "translation"]


def command(data_bin, folder, *paths):
    return ["export", data_bin, "--average", "--path", ":".join(map(str, paths)), "--out", folder / "mean"]


@pytest.mark.parametrize(("arch", "flags"), [("tree_gru", []), ("transformer_sawr", []), ("transformer", STOCK_TASK)])
def test_one_run_and_its_finetunings_are_taken_and_another_seed_is_not(data_bin, tmp_path, arch, flags):
    early = shutil.copy(train(data_bin, arch, tmp_path / "run", *flags), tmp_path / "early.pt")
    late = train(data_bin, arch, tmp_path / "run", *flags, updates=40)
    tuned = train(data_bin, arch, tmp_path / "tuned", *flags, "--finetune-from-model", late, "--seed", 2)
    other = train(data_bin, arch, tmp_path / "other", *flags, "--seed", 2, updates=40)
    message = syntax_error(*command(data_bin, tmp_path, late, tuned, other))
    assert f"{late} and {other} were trained from different random starts" in message
    assert not (tmp_path / "mean").exists()
    assert "the mean of 3" in syntax(*command(data_bin, tmp_path, early, late, tuned))


def test_a_shared_parser_is_no_shared_start(data_bin, tmp_path):
    paths = [train(data_bin, "lstm_sawr", tmp_path / seed, "--finetune-parser", "--seed", seed) for seed in "12"]
    assert "different random starts" in syntax_error(*command(data_bin, tmp_path, *paths))


def from_one_base(data_bin, folder, arch, *flags):
    base = train(data_bin, "lstm_baseline", folder / "base")
    return [train(data_bin, arch, folder / seed, "--base-model", base, "--seed", seed, *flags) for seed in "23"]


@pytest.mark.parametrize(("arch", "warns"), [("lstm_baseline", False), ("tree_gru", True)])
def test_models_of_one_base_are_taken(data_bin, tmp_path, arch, warns):
    log = syntax_log(*command(data_bin, tmp_path, *from_one_base(data_bin, tmp_path, arch)))
    assert ("their added syntax has different starts" in log) == warns


def test_a_frozen_base_is_no_start_of_what_was_trained(data_bin, tmp_path):
    paths = from_one_base(data_bin, tmp_path, "tree_gru", "--freeze-base")
    assert "different random starts" in syntax_error(*command(data_bin, tmp_path, *paths))
