"""One command goes from raw text and a pretrained model to a report."""

import json
import re
import shutil

import torch
from experiments import experiment, steps
from helpers import fresh_model, make_task, weights


def test_the_report_has_the_fine_tuned_systems_beside_the_untouched_base(
    pretrained, raw_pair, dependency_parser, tmp_path, forked, monkeypatch
):
    shutil.copytree(pretrained("t5")[0], tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    flags = ["en-de", "--data", raw_pair, "--keep-repeats", "--dependency-parser", dependency_parser]
    flags += ["--base-model", "hf:model", "--methods", "baseline,tree_targets", "--updates", 3, "--seeds", "1,2"]
    flags += [
        "--set",
        "generation.max_len_b=8",
        "--set",
        "dataset.num_workers=0",
        "--set",
        "optimizer.weight_decay=0.1",
    ]
    table, log = experiment(*flags)
    assert re.findall(r"^(base|baseline|tree_targets) +\d", table, re.MULTILINE)[:3] == [
        "baseline",
        "tree_targets",
        "base",
    ]
    assert [step for step in steps(log, "running") if step.startswith("train base,")] == ["train base, seed 1"]

    folder = tmp_path / "work/en-de/own-small/transformer-continued"
    start = fresh_model(make_task(folder.parent / "bin"), "transformer_baseline", base_model="hf:model").state_dict()
    untouched, trained = (weights(folder / name / "seed1/checkpoint_best.pt") for name in ("base", "baseline"))
    assert all(torch.equal(untouched[name], start[name]) for name in start)
    assert not torch.equal(trained["encoder.embed_tokens.weight"], start["encoder.embed_tokens.weight"])
    assert "optimization.lr=[0.001]" in json.dumps(json.loads((folder / "report/test.json").read_text()))
    assert not steps(experiment(*flags)[1], "running")
