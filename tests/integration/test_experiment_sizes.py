"""What --size and a corpus's own size decide."""

import re
from dataclasses import replace

import pytest
import torch
from experiments import empty_corpus, experiment, holds

from fairseq_syntax.experiment.base_model import Base
from fairseq_syntax.experiment.completion import completed
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.settings.schedule import UPDATES, WARM_UP
from fairseq_syntax.experiment.settings.trials import trials_of
from fairseq_syntax.experiment.systems.choice import choose_systems

TRAINING = ["--methods", "baseline", "--until", "train"]


def overrides_of(call):
    return dict(re.findall(r" \+?([\w.]+)=(\S+)", call))


def test_strong_takes_the_whole_corpus_in_subwords_and_shares_the_small_parser(recorded):
    options = ["en-ja", "--methods", "sawr", "--until", "train"]
    recorded.run(*options)
    assert "dependency parser" not in recorded.run(*options, "--size", "strong")
    (data,), (text,) = recorded.having("preprocess tanaka_full"), recorded.having("--layers words")
    assert holds(data, "--source-vocabulary-size 8000 --target-vocabulary-size 8000") and "--sample" not in data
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


def schedules(recorded, pairs, *flags):
    """Those of each training, on a corpus whose sentences have 31 tokens and an EOS."""
    data = empty_corpus(recorded.folder / "data")
    (data / "train").write_text(f"{' '.join('a' * 31)}\n" * pairs)
    recorded.run("en-de", "--data", data, *TRAINING, *flags)
    keys = ("max_update", "warmup_updates", "save_interval_updates", "validate_interval")
    found = [dict(re.findall(r"\.(\w+)=(\d+) ", call)) for call in recorded.having("hydra-train")]
    return [tuple(int(values[key]) if key in values else None for key in keys) for values in found]


@pytest.mark.parametrize(
    ("pairs", "flags", "expected"),
    [
        (50_000, [], (5000, 200, None, None)),
        (49_990, ["--backbone", "transformer"], (5000, 500, None, None)),
        (30_000, ["--batch-size", 20, "--devices", "0,1", "--set=optimization.update_freq=2"], (6000, 240, None, None)),
        (800, [], (2000, 80, None, 5)),
        (50_000, ["--batch-size", 1], (100_000, 4000, 4000, None)),
        (50_000, ["--updates", 1000], (1000, 40, 125, None)),
        (50_000, ["--set=optimization.max_update=6000", "--set=lr_scheduler.warmup_updates=7"], (6000, 7, None, None)),
        (25_600, ["--size", "strong", "--batch-tokens", 2048, "--devices", "0,1"], (12_000, 800, None, None)),
        (800, ["--size", "paper", "--backbone", "transformer", "--updates", 9000], (9000, None, None, None)),
    ],
)
def test_the_schedule_follows_the_corpus(recorded, pairs, flags, expected):
    assert schedules(recorded, pairs, *flags) == [expected]


def test_every_system_gets_the_same_schedule(recorded):
    flags = ["--size", "strong", "--methods", "baseline,stock,grafted,forest_soa", "--treebanks", "ewt"]
    assert schedules(recorded, 25_600, *flags) == [(3000, 200, None, None)] * 4


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ("small", [[0.001], "polynomial_decay", 1250, 200, None]),
        ("strong", [[0.001], "polynomial_decay", 1375, 220, 8192]),
        ("paper", [[0.0003], "inverse_sqrt", 100_000, 500, None]),
    ],
)
def test_a_base_model_gets_the_schedule_that_won_except_at_size_paper(tmp_path, size, expected):
    options = completed(ExperimentOptions("en-de", data=tmp_path / "data", size=size, base_model=tmp_path / "base.pt"))
    options = replace(options, backbone="lstm", methods=("baseline",))
    base = options.base_model and Base(options.base_model, "lstm", (), (), None, None)
    (trial,) = trials_of(choose_systems(options), options, base, 1)["baseline"]
    keys = ("optimization.lr", "lr_scheduler._name", UPDATES, WARM_UP, "dataset.max_tokens")
    assert [trial.for_text(None).resolved[key] for key in keys] == expected


def test_devices_that_do_not_divide_the_tokens_go_on_with_the_same_model(recorded):
    options = ["en-ja", "--size", "strong", *TRAINING]
    assert recorded.run(*options, "--devices", "0,1") and not recorded.run(*options, "--devices", "0,1,2")


def test_tensorboard_gets_a_folder_for_each_training(recorded, monkeypatch):
    monkeypatch.setattr("fairseq.logging.progress_bar.SummaryWriter", object)
    recorded.run("en-ja", *TRAINING, "--tensorboard", "--seeds", "1,2")
    assert [len(recorded.having("tensorboard_logdir=", f"tensorboard/baseline/seed{n}")) for n in (1, 2)] == [1, 1]
