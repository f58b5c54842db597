"""What --size and a corpus's own size decide."""

import re

import pytest
import torch
from experiments import empty_corpus, experiment

TRAINING = ["--methods", "baseline", "--until", "train"]


def overrides_of(call):
    return dict(re.findall(r" \+?([\w.]+)=(\S+)", call))


def test_strong_takes_the_whole_corpus_in_subwords_and_shares_the_small_parser(recorded):
    options = ["en-ja", "--methods", "sawr", "--until", "train"]
    recorded.run(*options)
    assert "dependency parser" not in recorded.run(*options, "--size", "strong")
    (data,), (text,) = recorded.having("preprocess tanaka_full"), recorded.having("--layers words")
    assert "--source-vocabulary-size 8000 --target-vocabulary-size 8000" in data and "--sample" not in data
    assert "--threshold" not in text and "--nwords" not in text
    assert recorded.having("--config-name transformer_strong ", "model._name=transformer_sawr ")


def test_strong_has_no_recurrent_backbone(recorded):
    assert "recipe for the Transformer" in recorded.run("en-ja", "--size", "strong", "--backbone", "lstm", status=1)


@pytest.mark.parametrize(
    ("flags", "sentences", "tokens", "by_text"),
    [
        ([], "40", None, None),
        (["--batch-tokens", 1000], "null", "500", "true"),
        (["--size", "strong"], "null", "4096", "true"),
        (["--size", "strong", "--batch-size", 60], "30", "null", "false"),
        (["--size", "strong", "--set", "dataset.max_tokens=700"], "null", "700", "true"),
    ],
)
def test_the_devices_share_an_update(recorded, flags, sentences, tokens, by_text):
    recorded.run("en-ja", *TRAINING, "--devices", "0,1", *flags)
    found = overrides_of(*recorded.having("hydra-train"))
    keys = ("dataset.batch_size", "dataset.max_tokens", "task.batch_by_text")
    assert list(map(found.get, keys)) == [sentences, tokens, by_text]


def test_an_update_has_one_kind_of_size(recorded):
    error = recorded.run("en-ja", "--batch-size", 8, "--batch-tokens", 80, status=1)
    assert "Give --batch-size or --batch-tokens" in error


@pytest.mark.parametrize(
    ("gpus", "flags", "is_told"),
    [
        (1, [], True),
        (0, [], False),
        (1, ["--size", "small"], False),
        (1, ["--devices", "cpu"], False),
        (0, ["--slurm", "gpus_per_node=1"], True),
    ],
)
def test_a_user_with_a_gpu_and_no_size_is_told_of_strong(tmp_path, monkeypatch, gpus, flags, is_told):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    log = experiment("en-ja", *TRAINING, "--work", tmp_path, "--dry-run", *flags)[1]
    assert ("--size strong" in log) == is_told


def test_a_dry_run_says_when_it_assumes_the_size_of_the_corpus(recorded, tmp_path):
    options = ["en-de", "--data", empty_corpus(tmp_path / "data"), *TRAINING, "--work", tmp_path / "work"]
    assert "assumes 50,000 pairs" in experiment(*options, "--dry-run")[1]
    assert "assumes" not in experiment(*options, "--dry-run", "--updates", 9)[1]
    experiment(*options, "--until", "data")
    assert "assumes" not in experiment(*options, "--dry-run")[1]
