"""Tree targets and a user's own loss, through the commands."""

import itertools
import re
import shutil
from pathlib import Path

import pytest
import torch
from experiments import OWN, empty_corpus
from helpers import (
    FUSED,
    PAIR,
    fairseq,
    follow_advice,
    generate,
    interactive,
    make_model,
    make_task,
    read_layer,
    syntax,
    syntax_error,
    train,
    translations,
    weights,
)
from safetensors.torch import load_file

from fairseq_syntax import InputError, Method, Sawr, combine, register_method
from fairseq_syntax.model.architectures import registry
from fairseq_syntax.training.objectives import ScoreCollector

MANUAL = (Path(__file__).parents[2] / "docs/extending.md").read_text()
EXAMPLE = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
ARCH = "transformer_tree_targets"


def last_figure(caplog, name, part="train"):
    lines = [record.getMessage() for record in caplog.records if record.name == part]
    return float(re.search(rf"\b{name} ([\d.]+)", lines[-1])[1])


@pytest.fixture(scope="module")
def train_only_bin(corpus, tmp_path_factory):
    """Only its training text came with trees."""
    folder = tmp_path_factory.mktemp("train_only")
    for split in ("train", "valid", "test"):
        for suffix in ("en", "xx", "en.conllu")[: 3 if split == "train" else 2]:
            shutil.copy(corpus / f"{split}.{suffix}", folder)
    flags = [*PAIR, *(f"--{split}pref={folder / split}" for split in ("train", "valid", "test"))]
    flags += ["--layers", "dependency", "--destdir", folder / "bin"]
    assert "add --train-only" in syntax_error("prepare", *flags)
    syntax("prepare", *flags, "--train-only")
    return folder / "bin"


def test_the_trees_are_learned_from_the_training_split_alone(train_only_bin, tmp_path, caplog):
    caplog.set_level("INFO")
    train(train_only_bin, ARCH, tmp_path, *FUSED, updates=80, dim=32)
    assert last_figure(caplog, "tree_accuracy") > 80 and last_figure(caplog, "tree_loss") < 1.5
    assert not any("tree_" in record.getMessage() for record in caplog.records if record.name == "valid")
    assert syntax("check", train_only_bin).count("dependency") == 1
    with pytest.raises(InputError, match="for training alone, and it is needed in valid"):
        train(train_only_bin, "tree_gru", tmp_path / "input")


def test_the_other_splits_are_shown_and_compared_without_it(train_only_bin):
    assert "[dependency]" in syntax("show", train_only_bin, "--split", "train", "--index", 0)
    assert "[dependency]" not in syntax("show", train_only_bin, "--split", "valid", "--index", 0)
    source, target = (train_only_bin.with_name(f"test.{language}") for language in ("en", "xx"))
    texts = ["--source", source, "--reference", target, f"a={target}"]
    assert "100.00" in syntax("compare", *texts, "--data-bin", train_only_bin, "--split", "test")


def test_a_layer_for_training_alone_can_be_made_whole_and_back(corpus, text_flags, dependency_parser, tmp_path):
    parser = ["--layers", "dependency", "--dependency-parser", dependency_parser, "--destdir", tmp_path / "bin"]
    assert "valid dependency" not in syntax("prepare", *text_flags, *parser, "--train-only")
    like = ["--like", tmp_path / "bin", "--testpref", corpus / "test", "--destdir", tmp_path / "new"]
    assert "dependency" not in syntax("prepare", *like)
    with pytest.raises(InputError) as error:
        read_layer(tmp_path / "bin", "valid", "dependency")
    assert "train dependency" not in follow_advice(error.value)
    assert len(read_layer(tmp_path / "bin", "valid", "dependency")) == 6
    syntax("prepare", *parser, "--train-only")
    assert syntax("check", tmp_path / "bin").count("dependency") == 1


@pytest.mark.parametrize("arch", ["tree_targets", ARCH])
def test_a_checkpoint_needs_no_parser_and_its_export_has_no_scorer(corpus, data_bin, tmp_path, arch):
    path = train(data_bin, arch, tmp_path, updates=30)
    expected, stock = translations(generate(data_bin, path)), tmp_path / "stock"
    shutil.copytree(data_bin, stock, ignore=shutil.ignore_patterns("syntax"))
    assert translations(fairseq("generate", stock, "--path", path, "--max-len-b", 30, "--num-workers", 0)) == expected
    assert translations(interactive(stock, path, corpus / "test.en")) == expected
    assert "layers: none" in syntax("export", data_bin, "--path", path, "--out", tmp_path / "model")
    assert not (tmp_path / "model/syntax/parsers").exists()
    (stored,) = (tmp_path / "model").glob("*.safetensors")
    assert any("objectives" in name for name in weights(path))
    assert not any("objectives" in name for name in load_file(stored))
    assert len(syntax("translate", tmp_path / "model", corpus / "test.en").splitlines()) == len(expected)
    assert "reads no syntax" in syntax_error("reliance", data_bin, "--path", path)


def test_update_freq_sums_the_objective_as_it_sums_the_translation(data_bin, tmp_path):
    flags = ["--adam-eps", 1e-3, "--clip-norm", 0]
    whole = weights(train(data_bin, ARCH, tmp_path / "whole", *flags))
    parts = weights(train(data_bin, ARCH, tmp_path / "parts", *flags, "--batch-size", 4, "--update-freq", 3))
    torch.testing.assert_close(parts, whole, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("arch", "baseline"), [(ARCH, "transformer_baseline"), ("tree_targets", "lstm_baseline")])
def test_resuming_keeps_the_scorer_and_refuses_other_targets(data_bin, tmp_path, arch, baseline):
    unbroken = weights(train(data_bin, arch, tmp_path / "unbroken", updates=4))
    train(data_bin, arch, tmp_path)
    with pytest.raises(InputError, match=r"--targets-weight 0.3, and this run has --targets-weight 0.0"):
        train(data_bin, baseline, tmp_path, updates=4)
    torch.testing.assert_close(weights(train(data_bin, arch, tmp_path, updates=4)), unbroken, atol=0, rtol=0)


@pytest.fixture
def used_weights(monkeypatch):
    """A list that gets the objective's weight in each update."""
    found, collect = [], ScoreCollector.__call__

    def watch(collector, name, weight, scores):
        found.append(float(weight))
        collect(collector, name, weight, scores)

    monkeypatch.setattr(ScoreCollector, "__call__", watch)
    return found


@pytest.mark.parametrize(
    ("arch", "flags", "expected"),
    [
        ("tree_targets", [], [0.3 * update / 400 for update in (1, 2, 3, 4)]),
        ("tree_targets", ["--objective-warmup", 3], [0.1, 0.2, 0.3, 0.3]),
        ("tree_targets", ["--objective-warmup", 0], [0.3] * 4),
        (ARCH, [], [0.3] * 4),
        (ARCH, ["--objective-warmup", 3], [0.1, 0.2, 0.3, 0.3]),
    ],
)
def test_their_weight_warms_up(data_bin, tmp_path, used_weights, arch, flags, expected):
    train(data_bin, arch, tmp_path, *flags, updates=4)
    assert used_weights == pytest.approx(expected)


def test_a_base_model_needs_no_warm_up_and_passes_none_on(data_bin, tmp_path, used_weights):
    base = train(data_bin, "lstm_baseline", tmp_path / "base", "--objective-warmup", 7)
    train(data_bin, "tree_targets", tmp_path, "--base-model", base)
    assert used_weights == [0.3, 0.3]


@pytest.mark.parametrize("flag", ["--base-model", "--finetune-from-model"])
@pytest.mark.parametrize(("first", "then"), [("transformer_baseline", ARCH), (ARCH, "transformer_baseline")])
def test_a_trained_model_can_gain_or_lose_them(data_bin, tmp_path, flag, first, then):
    start = train(data_bin, first, tmp_path / "start", "--seed", 7)
    found = weights(train(data_bin, then, tmp_path, flag, start, "--lr", 0))
    assert any("objectives" in name for name in found) == (then == ARCH)
    shared = found.keys() & weights(start).keys()
    torch.testing.assert_close(*({name: each[name] for name in shared} for each in (found, weights(start))))


def test_another_task_cannot_train_without_them_unnoticed(data_bin, tmp_path):
    with pytest.raises(InputError, match="Add --task syntax_translation"):
        train(data_bin, ARCH, tmp_path, "--task", "translation")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The manual's example, as a package. Its architectures are listed for the tests of this file alone."""
    (package := tmp_path_factory.mktemp("example") / "my_losses").mkdir()
    (package / "__init__.py").write_text(EXAMPLE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "ARCHITECTURES", {name: [*known] for name, known in registry.ARCHITECTURES.items()})
        patch.syspath_prepend(package.parent)
        method = __import__("my_losses").DepthTargets
        register_method(combine(Sawr, method), None, "transformer_sawr_depth")
        register_method(combine(type("Lower", (method,), {"enriches_tokens": True}), method), "twice_depth", None)
        yield package


@pytest.mark.parametrize(
    ("arch", "flags"),
    [
        ("depth_targets", [*FUSED, "--objective-warmup", 5]),  # the usual warm-up is longer than this training
        ("transformer_sawr_depth", ["--targets-weight", 0.3]),
        ("transformer_sawr_depth", ["--syntax-form", "added", "--criterion", "label_smoothed_cross_entropy"]),
    ],
)
def test_the_manuals_objective_learns(example, data_bin, tmp_path, caplog, arch, flags):
    caplog.set_level("INFO")
    path = train(data_bin, arch, tmp_path, *flags, updates=60, dim=32)
    assert last_figure(caplog, "depth_accuracy") > 80
    assert len(translations(generate(data_bin, path))) == 9


def test_a_method_that_only_adds_a_loss_is_exported_as_a_plain_transformer(example, data_bin, tmp_path):
    path = train(data_bin, "transformer_depth_targets", tmp_path, updates=1)
    for name in ("ctranslate2", "transformers"):
        assert "layers: none" in syntax("export", data_bin, "--path", path, "--format", name, "--out", tmp_path / name)


def test_a_method_that_only_adds_a_loss_gives_a_base_model(example, data_bin, tmp_path):
    base = train(data_bin, "transformer_depth_targets", tmp_path / "base", "--seed", 7)
    path = train(data_bin, "transformer_sawr", tmp_path, "--base-model", base, "--lr", 0)
    assert not any("objectives" in name for name in weights(path))
    assert translations(generate(data_bin, path)) == translations(generate(data_bin, base))
    with pytest.raises(InputError, match="nothing to train"):
        train(data_bin, "transformer_depth_targets", tmp_path / "frozen", "--base-model", base, "--freeze-base")


def test_a_method_whose_options_name_no_layer_is_warned_of(example, recorded):
    register_method(Method, "roleless", None)
    recorded.run("en-ja", "--methods", "baseline,roleless,depth_targets", "--controls", "--until", "data")
    assert re.findall(r"(\w+) gets no layer and no control", recorded.log) == ["roleless"]


def test_two_losses_cannot_share_a_name(example, data_bin):
    with pytest.raises(InputError, match='"depth" cannot name a loss'):
        make_model(make_task(data_bin), "twice_depth")


def test_an_experiment_gives_targets_their_control_and_no_reliance(example, recorded):
    methods = "baseline,tree_targets,sawr-added-targets,depth_targets"
    recorded.run("en-ja", "--methods", methods, "--controls", "--reliance", "--dev-only")
    for arch, option in (("tree_targets", "targets"), ("lstm_sawr", "targets"), ("depth_targets", "depth")):
        calls = recorded.having("fairseq-hydra-train", f"_name={arch}_small ")
        layers = [re.search(rf"{option}_layer='dependency:(surface-)?", call)[1] for call in calls]
        assert layers == [None, "surface-"]
    assert len(recorded.having("=lstm_sawr_small", "targets_weight=0.3", "syntax_layer='states:")) == 2
    assert not recorded.having("states:untrained") and not recorded.having("=lstm_baseline_small", "targets_")
    assert len(recorded.having("fairseq-syntax reliance")) == 1
    assert recorded.having("--against tree_targets=tree_targets-surface")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--methods", "baseline-targets"], "is named tree_targets"),
        (["--methods", "sawr-targets-untrained"], "has no control untrained"),
        (["--methods", "tree_gru-surface"], "has no variant"),
        (["--methods", "baseline,tree_targets", "--set", "model.targets_weight=1"], "baseline has no tree targets"),
        (["--methods", "tree_targets", "--prepare=--train-only"], "--train-only"),
    ],
)
def test_an_experiment_refuses_what_its_report_would_misname(recorded, flags, message):
    assert message in recorded.run("en-ja", *flags, status=1)


def test_an_experiment_takes_trees_of_the_training_text_alone(recorded, tmp_path):
    data = empty_corpus(tmp_path / "data")
    (data / "train.en.conllu").touch()
    recorded.run(*OWN, "--data", data, "--methods", "baseline,tree_targets", "--controls")
    assert len(recorded.having("prepare", "--layers dependency:", "--train-only")) == 2
    assert not recorded.having("compare", "--syntax-layer") and not recorded.having("train-parser")


def test_a_test_set_without_trees_trains_nothing_again(recorded, tmp_path):
    data = empty_corpus(tmp_path / "data")
    for split, suffix in itertools.product(("train", "valid", "test-a", "test-b"), ("en", "xx", "en.conllu")):
        (data / f"{split}.{suffix}").touch()
    options, training = [*OWN, "--data", data, "--methods", "tree_targets"], "train tree_targets, seed 1"
    assert training in recorded.run(*options) and not recorded.having("--train-only")
    (data / "test-b.en.conllu").unlink()
    assert training not in recorded.run(*options) and recorded.having("prepare", "--train-only")
