"""Every option and every input of an experiment either runs a step again, or is declared to have no effect."""

import argparse
import json
import os
import pickle
import pkgutil
import re
import shutil
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import pytest
import torch
from experiments import OWN, Recorded, empty_corpus, pretend, steps

from fairseq_syntax.cli import compare, prepare, preprocess
from fairseq_syntax.cli.experiment import KEPT_BY_THE_EXPERIMENT, experiment_options
from fairseq_syntax.cli.main import argument_parser
from fairseq_syntax.corpus.options import PreprocessOptions
from fairseq_syntax.experiment import contents
from fairseq_syntax.experiment.inputs import data_bin
from fairseq_syntax.experiment.inputs.scoring import DECIDE_BLEU
from fairseq_syntax.experiment.models.kinds import model_of
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.pairs import CONFIGS
from fairseq_syntax.experiment.run import jobs_of, plan
from fairseq_syntax.experiment.running.runner import Runner
from fairseq_syntax.experiment.settings import effects

STORED = Path(__file__).parents[1] / "stored"
TRAIN, GENERATE = "train sawr, seed 1", "generate valid with sawr, seed 1"
TUNE = "decode valid to tune sawr, seed 1"
USUAL = [*OWN, "--data", "data", "--default-treebanks", "trees", "--methods", "sawr,forest_soa", "--dev-only"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A folder with one of each kind of input, and a work folder in which the usual experiment has finished."""
    folder = tmp_path_factory.mktemp("inputs")
    texts = ["data/train", "other/train", "codes", "vectors", "words.txt", "encoder/config.json", "pipeline/meta.json"]
    texts += ["ptb/wsj", "package/__init__.py", "package/table.tsv", "valid.conllu", "scores"]
    texts += [f"{trees}/{split}.conllu" for trees in ("trees", "other") for split in ("train", "dev")]
    for name in texts:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"# {name}\n")
    for name in ("data", "other"):
        empty_corpus(folder / name)
    for kind in ("dependency", "constituency"):
        shutil.copytree(STORED / "1" / kind, folder / kind)
    configs = shutil.copytree(CONFIGS, folder / "configs")
    (configs / "pair/own_small.yaml").write_text("# @package _global_\noptimization:\n  max_update: 9\n")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(folder)
        Recorded(folder, monkeypatch).run(*USUAL)
    return folder


@pytest.fixture
def finished(inputs, recorded, monkeypatch):
    shutil.copytree(inputs, recorded.folder, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(recorded.folder)
    return recorded


def planned(*arguments):
    return plan(experiment_options(argument_parser(["experiment"]).parse_args(["experiment", *map(str, arguments)])))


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


OWN_METHOD = """
from dataclasses import dataclass
from typing import Optional
from fairseq_syntax import Method, Role, option, register_method

class Reading(Method):
    @dataclass
    class Config:
        word_list: Optional[str] = option(None, "a file", role=Role.PATH)
        undeclared: Optional[str] = option(None, "anything")

register_method(Reading, "reading", None)
"""
# For each way to name a file: the flags, the file to change, and a step that must then run.
FILES = [
    ([], "data/train", TRAIN),
    ([], "trees/train.conllu", "dependency parser"),
    ([], "trees/dev.conllu", "dependency parser"),
    (["--treebanks", "ewt=ptb"], "ptb/wsj", "treebank ewt"),
    (["--subword-model", "codes"], "codes", "data"),
    (["--preprocess", "--source-subword-model=codes"], "codes", "data"),
    (["--prepare", "--srcdict=words.txt"], "words.txt", "prepare text"),
    (["--dependency-parser", "dependency"], "dependency/weights.safetensors", TRAIN),
    (["--constituency-parser", "constituency"], "constituency/weights.safetensors", "prepare forest"),
    (["--dependency-parser", "spacy:pipeline"], "pipeline/meta.json", TRAIN),
    (["--dependency-parser", "hf:encoder"], "encoder/config.json", TRAIN),
    (["--parser-encoder", "encoder"], "encoder/config.json", TRAIN),
    (["--user-dir", "package"], "package/__init__.py", TRAIN),
    (["--user-dir", "package"], "package/table.tsv", TRAIN),
    (["--user-dir", "package"], "package/new_module.py", TRAIN),
    (["--set", "model.encoder_embed_path=vectors"], "vectors", TRAIN),
    (["--set", "checkpoint.finetune_from_model=vectors"], "vectors", TRAIN),
    (["--compare", "--annotation=valid.conllu"], "valid.conllu", "compare valid"),
    (["--compare", "--sentence-scores=M:sawr=scores"], "scores", "compare valid"),
]


def edit(name):
    with Path(name).open("a") as file:
        file.write("# more\n")


@pytest.fixture
def no_import(monkeypatch):
    """fairseq refuses to import a second package of one name, and these tests have many that are empty."""
    monkeypatch.setattr("fairseq.utils.import_user_module", lambda args: None)


@pytest.mark.parametrize(("flags", "name", "step"), FILES)
def test_a_file_counts_by_its_content(finished, no_import, flags, name, step):
    finished.run(*USUAL, *flags)
    for path in Path().glob(name):
        path.touch()
    assert not finished.run(*USUAL, *flags)
    edit(name)
    assert step in finished.run(*USUAL, *flags) and "it has other inputs than before" in finished.log


def test_the_corpus_own_trees_count(finished):
    options = [*USUAL, "--methods", "baseline,tree_gru"]
    edit("data/train.en.conllu")
    finished.run(*options)
    edit("data/train.en.conllu")
    assert [step for step in finished.run(*options) if step.startswith("train")] == ["train tree_gru, seed 1"]


def test_a_file_that_an_own_method_names_counts(finished, own_architectures):
    Path("reading_method").mkdir()
    Path("reading_method/__init__.py").write_text(OWN_METHOD)
    options = [*USUAL, "--user-dir", "reading_method", "--methods", "reading", "--until", "train"]
    options += ["--set", "model.word_list=words.txt", "--set", f"model.undeclared='{Path.cwd()}/vectors'"]
    assert finished.run(*options) and finished.having(f"word_list='{Path.cwd()}/words.txt'")
    for name, option in (("words.txt", "word_list"), ("vectors", "undeclared")):
        assert not finished.run(*options)
        edit(name)
        assert finished.run(*options) == ["train reading, seed 1", TUNE.replace("sawr", "reading")]
        assert f": model.{option} has changed\n" in finished.log


def test_a_job_has_the_same_keys_in_a_process_without_the_users_package(finished, own_architectures):
    Path("sent_method").mkdir()
    Path("sent_method/__init__.py").write_text(OWN_METHOD.replace('"reading"', '"sent"'))
    jobs = jobs_of(planned(*USUAL, "--user-dir", "sent_method", "--methods", "sent"))
    on_a_node = "import pickle, sys; print(*(s.stamp for job in pickle.load(sys.stdin.buffer) for s in job.steps()))"
    found = subprocess.run([sys.executable, "-c", on_a_node], input=pickle.dumps(jobs), capture_output=True, check=True)
    assert found.stdout.decode().split() == [str(step.stamp) for job in jobs for step in job.steps()]


def test_a_layer_that_is_turned_off_makes_another_model(finished):
    options = [*USUAL, "--methods", "syntax_factors", "--until", "train"]
    finished.run(*options)
    assert not finished.run(*options, "--set", "model.tag_layer=auto")
    assert finished.run(*options, "--set", "model.tag_layer=none") == [
        "train syntax_factors, seed 1",
        TUNE.replace("sawr", "syntax_factors"),
    ]


@pytest.mark.parametrize("name", ["corpus@v2", "corpus@0123456789ab/files"])
def test_a_corpus_in_the_work_folder_counts_by_its_content(finished, name):
    shutil.copytree("data", f"work/{name}")
    assert not finished.run(*USUAL, "--data", f"work/{name}")
    edit(f"work/{name}/train")
    assert TRAIN in finished.run(*USUAL, "--data", f"work/{name}")


def test_a_setting_can_name_a_file_behind_the_link_that_its_own_step_moves(finished):
    (best,) = Path("work").glob("*/*/lstm/sawr/seed1/checkpoint_best.pt")
    model = best.resolve()
    assert TRAIN in finished.run(*USUAL, "--set", f"sawr:checkpoint.finetune_from_model={best}")
    assert Path(re.search(r"finetune_from_model='(.*?)'", finished.having("hydra-train")[0])[1]).samefile(model)


def test_the_search_comes_from_the_configs_unless_it_is_given(finished):
    options = [*USUAL, "--configs", "configs"]
    finished.run(*options)
    with Path("configs/base.yaml").open("a") as base:
        base.write("generation:\n  beam: 12\n")
    assert finished.run(*options)[0] == TUNE and finished.having("--beam 12 ")
    assert not finished.run(*options, "--beam", 5)


def test_no_config_file_can_validate_on_a_test_set(finished):
    base = Path("configs/base.yaml")
    base.write_text(base.read_text().replace("dataset:\n", "dataset:\n  valid_subset: test\n"))
    assert "would let a test set shape the model" in finished.run(*USUAL, "--configs", "configs", status=1)


def test_only_the_values_in_the_configs_count(finished):
    options = [*USUAL, "--configs", "configs"]
    finished.run(*options)
    edit("configs/base.yaml")
    Path("configs/transformer_small.yaml").write_text("")
    assert not finished.run(*options)
    base = Path("configs/base.yaml")
    base.write_text(base.read_text().replace("batch_size: 80", "batch_size: 32"))
    assert TRAIN in finished.run(*options) and finished.having("dataset.batch_size=32 ")
    assert f"{TRAIN}: it has other inputs than before: dataset.batch_size was 80 and is 32\n" in finished.log


def test_logs_in_a_package_that_one_works_in_do_not_count(finished, no_import):
    edit("__init__.py")
    finished.run(*USUAL, "--user-dir", ".")
    edit("run.log")
    assert not finished.run(*USUAL, "--user-dir", ".")
    edit("__init__.py")
    assert TRAIN in finished.run(*USUAL, "--user-dir", ".")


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


def test_a_replaced_checkpoint_is_decoded_again(finished):
    (best,) = Path("work").glob("*/*/models/lstm_sawr*/choices/*/checkpoint_best.pt")
    torch.save(torch.load(best) | {"averaged": True}, best)
    assert finished.run(*USUAL) == [GENERATE, "compare valid", "summarize"]


@pytest.mark.parametrize("name", ["package/__init__.py", "configs/base.yaml", "vectors"])
def test_an_input_that_changes_while_jobs_wait_is_refused(finished, no_import, monkeypatch, name):
    record = Runner.run_command

    def edit_meanwhile(runner, command, title, environment):
        record(runner, command, title, environment)
        edit(name)

    monkeypatch.setattr(Runner, "run_command", edit_meanwhile)
    flags = ["--user-dir", "package", "--configs", "configs", "--set", "model.encoder_embed_path=vectors"]
    error = finished.run(*USUAL, *flags, "--sample", 9, status=1)
    assert "has changed since this experiment began" in error and not finished.having("hydra-train")
    assert steps(finished.log, "running") == ["data"]


def test_a_large_file_is_read_once_and_again_only_if_it_changes(tmp_path, monkeypatch):
    (path := tmp_path / "corpus").write_bytes(b"a" * contents.SMALLEST_REMEMBERED)
    monkeypatch.setattr(contents, "SETTLED_NANOSECONDS", 0)
    reads, read = [], contents.fingerprint_files
    monkeypatch.setattr(contents, "fingerprint_files", lambda path: reads.append(path) or read(path))

    def in_a_new_run(may_write=True):
        return contents.Contents(tmp_path / "work", None, may_write).of(path)

    first, before = in_a_new_run(), path.stat()
    assert in_a_new_run(may_write=False) == first and len(reads) == 1
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(b"b" * contents.SMALLEST_REMEMBERED)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` and `rsync -t` leave it
    assert in_a_new_run() != first


def test_a_stamp_lists_the_inputs(finished):
    (stamp,) = Path("work").glob("*/*/lstm/sawr/seed1/trained")
    listed = json.loads(stamp.read_text())
    assert listed["optimization.lr"] == [0.005] and "common.log_interval" not in listed
