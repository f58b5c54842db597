"""Every option of an experiment either runs a step again, or is declared to have no effect."""

import argparse
import json
import pkgutil
import shutil
from dataclasses import fields, replace
from pathlib import Path

import pytest
import torch
from experiments import pretend
from usual_experiment import GENERATE, STORED, TRAIN, TUNE, USUAL, planned

from fairseq_syntax.cli import compare, prepare, preprocess
from fairseq_syntax.cli.experiment import KEPT_BY_THE_EXPERIMENT
from fairseq_syntax.corpus.options import PreprocessOptions
from fairseq_syntax.experiment.inputs import data_bin
from fairseq_syntax.experiment.inputs.scoring import DECIDE_BLEU
from fairseq_syntax.experiment.models.kinds import model_of
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.run import jobs_of
from fairseq_syntax.experiment.settings import effects


def keys(*arguments):
    return {step.title: step.identity.key for job in jobs_of(planned(*arguments)) for step in job.steps()}


# For each option: another value, and a step that must then run.
OTHER_VALUES = {
    "methods": (["--methods", "sawr,tree_gru"], "train tree_gru, seed 1"),
    "controls": (["--controls"], "train sawr-untrained, seed 1"),
    "studies": (["--studies", "finetune"], "train sawr-finetuned, seed 1"),
    "backbone": (["--backbone", "transformer"], TRAIN),
    "size": (["--size", "paper"], TRAIN),
    "seeds": (["--seeds", 2], "train sawr, seed 2"),
    "user_dir": (["--user-dir", "package"], TRAIN),
    "define": (["--define", "forest_soa=constituency"], "train forest_soa, seed 1"),
    "corpus": (["--corpus", "tanaka", "--target", "ja"], "data"),
    "outside": (["--outside", "theirs=scores"], "compare valid"),
    "more_data": (["--more-data", "other:BT"], "data"),
    "held_out": (["--held-out", 9], "data"),
    "keep_repeats": (["--keep-repeats"], "data"),
    "encoding": (["--encoding", "cp1252"], "data"),
    "max_ratio": (["--max-ratio", 3], "data"),
    "tokenized": (["--tokenized"], "data"),
    "lowercase": (["--lowercase"], "data"),
    "vocabulary_size": (["--vocabulary-size", 99], "data"),
    "metrics": (["--metrics", "ter"], "compare valid"),
    "bleu_tokenizer": (["--bleu-tokenizer", "intl"], "compare valid"),
    "data": (["--data", "other"], TRAIN),
    "source": (["--source", "de"], "data"),
    "target": (["--target", "de"], "data"),
    "max_length": (["--max-length", 9], "data"),
    "sample": (["--sample", 9], "data"),
    "subwords": (["--subwords", "bpe"], "data"),
    "subword_model": (["--subword-model", "codes"], "data"),
    "preprocess": (["--preprocess", "--lowercase"], "data"),
    "prepare": (["--prepare", "--nwordssrc=9"], TRAIN),
    "without_defaults": (["--without-defaults", "preprocess"], "data"),
    "dependency_parser": (["--dependency-parser", "dependency"], TRAIN),
    "constituency_parser": (["--constituency-parser", "constituency"], "train forest_soa, seed 1"),
    "treebanks": (["--treebanks", "other"], TRAIN),
    "default_treebanks": (["--default-treebanks", "other"], TRAIN),
    "parser_epochs": (["--parser-epochs", 9], TRAIN),
    "parser_encoder": (["--parser-encoder", "encoder"], TRAIN),
    "live_parser": (["--live-parser"], TRAIN),
    "updates": (["--updates", 9], TRAIN),
    "batch_size": (["--batch-size", 9], TRAIN),
    "batch_tokens": (["--batch-tokens", 900], TRAIN),
    "configs": (["--configs", "configs"], TRAIN),
    "overrides": (["--set", "model.dropout=0.45"], TRAIN),
    "sweep": (["--sweep", "model.dropout=0.4,0.45"], "train sawr, trial 2 (model.dropout=0.45)"),
    "beam": (["--beam", 9], GENERATE),
    "lenpen": (["--lenpen", 9], GENERATE),
    "reliance": (["--reliance"], "reliance on valid of sawr, seed 1"),
    "compare": (["--compare", "--lowercase"], "compare valid"),
}
TESTED_APART = {"pair", "base_model", "choose_by", "dev_only"}
WITHOUT_EFFECT = {
    "work": ["--work", "elsewhere"],
    "name": ["--name", "other"],
    "until": ["--until", "generate"],
    "dry_run": ["--dry-run"],
    "tensorboard": ["--tensorboard"],
    "devices": ["--devices", "0,1"],
    "jobs": ["--jobs", 2],
    "threads": ["--threads", 3],
    "slurm": ["--slurm", "gpus_per_node=4"],
    "no_wait": ["--slurm", "--no-wait"],
    "shards": ["--shards", 3],
}


def test_the_tables_hold_every_option_as_it_is_declared():
    declared = {option.name: option.metadata["changes_results"] for option in fields(ExperimentOptions)}
    assert declared == dict.fromkeys([*OTHER_VALUES, *TESTED_APART], True) | dict.fromkeys(WITHOUT_EFFECT, False)


@pytest.mark.parametrize("option", OTHER_VALUES)
def test_another_value_runs_a_step_again(finished, option):
    flags, step = OTHER_VALUES[option]
    assert step in finished.run(*USUAL, *flags)


def test_the_pair_the_choice_and_the_test_sets_run_steps_again(finished):
    assert not finished.run(*USUAL)
    assert not finished.run(
        "en-vi", *USUAL[1:], "--corpus", "own"
    )  # a pair has settings of its own at paper size alone
    finished.run(*USUAL, "--size", "paper")
    assert TRAIN in finished.run("en-vi", *USUAL[1:], "--corpus", "own", "--size", "paper")
    assert "generate test-a with sawr, seed 1" in finished.run(*USUAL[:-1])
    sweep = [*USUAL, "--sweep", "model.dropout=0.4,0.45", "--until", "train"]
    finished.run(*sweep)
    assert finished.run(*sweep, "--choose-by", "loss") == ["choose for sawr", "choose for forest_soa"]


def test_a_base_model_counts_by_its_content_and_so_does_a_default_that_is_set_over_it(finished):
    for name in ("recurrent.pt", "bin/dict.en.txt", "bin/dict.xx.txt"):
        shutil.copy(STORED / "1" / name, ".")

    def save_base(step):
        checkpoint = torch.load("recurrent.pt")
        checkpoint["cfg"]["model"]["_name"] = "lstm_baseline"
        torch.save(checkpoint | {"step": step}, "base.pt")

    options = [*USUAL, "--base-model", "base.pt", "--subword-model", "none"]
    save_base(1)
    first = keys(*options)
    usual_dropout = planned(*USUAL).trials["sawr"][0].inputs({})["model.dropout"]
    assert keys(*options, "--set", f"model.dropout={usual_dropout}")[TRAIN] != first[TRAIN] != keys(*USUAL)[TRAIN]
    save_base(2)
    assert keys(*options)[TRAIN] != first[TRAIN]


@pytest.mark.parametrize("option", WITHOUT_EFFECT)
def test_an_option_without_effect_changes_no_key(finished, option):
    shutil.copytree("work", "elsewhere", symlinks=True)
    other = keys(*USUAL, *WITHOUT_EFFECT[option])
    assert TRAIN in other and other.items() <= keys(*USUAL).items()


def test_a_value_that_equals_the_default_runs_nothing(finished):
    same = ["--batch-size", 80, "--updates", 2000, "--beam", 5, "--max-ratio", 9, "--subwords", "sentencepiece"]
    same += ["--prepare", "--padding-factor=8", "--compare", "--examples=10", "--set", "optimization.clip_norm=5.0"]
    assert not finished.run(*USUAL, *same, "--set", "common.log_interval=1", "--set", "optimizer.weight_decay=0")


PASSED_ON_VALUES = {"name": None, "systems": None, "help": None, "local": "other", "like": "text.json"}
PASSED_ON_VALUES |= {"srcdict": "words.txt", "tgtdict": "words.txt", "alignfile": "words.txt", "dataset_impl": "raw"}
PASSED_ON_VALUES |= {
    "against": "sawr=forest_soa",
    "metrics": "chrf",
    "reliance": "sawr=scores",
    "subwords": "bpe",
    "tokenize": "intl",
    "more_data": "other",
    "encoding": "cp1252",
}
PASSED_ON_VALUES |= {"sentence_scores": "M:sawr=scores", "parser_scores": "sawr=7", "references": "scores"}


def passed_on_flags():
    for module in (preprocess, prepare, compare):
        parser, command = argparse.ArgumentParser(), module.__name__.rpartition(".")[2]
        module.add_arguments(parser)
        for action in parser._actions:
            other = next((choice for choice in action.choices or () if choice != action.default), None)
            value = PASSED_ON_VALUES.get(action.dest, other or ("words.txt" if action.type is Path else 7))
            if value and action.dest not in KEPT_BY_THE_EXPERIMENT[command]:
                flag = action.option_strings[-1] + f"={value}" * (action.nargs != 0)
                yield pytest.param(command, action.dest, flag, id=f"{command} {flag}")


@pytest.fixture(scope="module")
def usual_keys(inputs):
    pretend(
        "fairseq-syntax", ["preprocess", "--source-lang", "en", "--target-lang", "xx", "--out", str(inputs / "made")]
    )
    shutil.copy(inputs / "made/text.json", inputs)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(inputs)
        return keys(*USUAL)


@pytest.mark.parametrize(("command", "option", "flag"), list(passed_on_flags()))
def test_every_flag_that_is_passed_on_counts_or_is_declared_not_to(
    inputs, usual_keys, monkeypatch, command, option, flag
):
    monkeypatch.chdir(inputs)
    declared = [field.name for field in fields(PreprocessOptions) if not field.metadata["changes_results"]]
    changed = {title for title, key in keys(*USUAL, f"--{command}={flag}").items() if key != usual_keys[title]}
    if option in {"preprocess": declared, "prepare": data_bin.WITHOUT_EFFECT, "compare": ()}[command]:
        assert not changed
    elif command == "prepare":
        of_layers = option in (*data_bin.FOR_FORESTS, *data_bin.FOR_PARSERS)
        assert ("prepare forest" if of_layers else "prepare text") in changed and "data" not in changed
    elif command == "compare" and option in DECIDE_BLEU:
        assert {TUNE, "compare valid"} <= changed and TRAIN not in changed
    else:
        assert "data" in changed if command == "preprocess" else changed == {"compare valid", "summarize"}


@pytest.mark.parametrize("method", ["sawr", "stock", "grafted"])
def test_every_setting_of_fairseq_counts_or_is_declared_not_to(inputs, monkeypatch, method):
    monkeypatch.chdir(inputs)
    experiment = planned(*USUAL, "--methods", method)
    (system,), (trial,) = experiment.systems, experiment.trials[method]

    def key(overrides):
        return model_of(
            experiment,
            system,
            1,
            replace(trial, overrides=trial.overrides | overrides, resolved=trial.resolved | overrides, schedule=None),
        ).identity.key

    settings, usual = trial.resolved, key({})
    of_search = {name for name in settings if name.startswith("generation.")}
    other = {
        name: {effects.DEVICES: 2, "dataset.batch_size": 40} if name == effects.DEVICES else {name: "other"}
        for name in settings
    }
    unchanged = {name for name in settings if key(other[name]) == usual}
    assert len(settings) > 250 and unchanged == {*effects.WITHOUT_EFFECT, *effects.PLACES, *of_search} - {
        "hydra.run.dir"
    }
    assert key({effects.DEVICES: 2}) != usual  # which doubles the sentences in an update


def test_a_layer_that_is_turned_off_makes_another_model(finished):
    options = [*USUAL, "--methods", "syntax_factors", "--until", "train"]
    finished.run(*options)
    assert not finished.run(*options, "--set", "model.tag_layer=auto")
    assert finished.run(*options, "--set", "model.tag_layer=none") == [
        "train syntax_factors, seed 1",
        TUNE.replace("sawr", "syntax_factors"),
    ]


@pytest.mark.parametrize(
    ("version", "step"),
    [
        ("inputs.corpus.VERSION", "data"),
        ("inputs.parsers.VERSION", "dependency parser"),
        ("inputs.data_bin.TEXT_VERSION", "prepare text"),
        ("inputs.data_bin.LAYER_VERSION", "prepare states"),
        ("models.neural.NeuralModel.version", TRAIN),
        ("models.choice.VERSION", TUNE),
        ("stages.outputs.VERSION", GENERATE),
        ("inputs.scoring.VERSION", "compare valid"),
    ],
)
def test_a_raised_version_runs_its_step_again(finished, monkeypatch, version, step):
    before = pkgutil.resolve_name(f"fairseq_syntax.experiment.{version}")
    monkeypatch.setattr(f"fairseq_syntax.experiment.{version}", 99)
    assert finished.run(*USUAL)[0] == step
    assert f"{step}: it has other inputs than before: the version of this step was {before} and is 99" in finished.log


def test_a_stamp_lists_the_inputs(finished):
    (stamp,) = Path("work").glob("*/*/lstm/sawr/seed1/trained")
    listed = json.loads(stamp.read_text())
    assert listed["optimization.lr"] == [0.005] and "common.log_interval" not in listed
