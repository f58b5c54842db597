"""A file that an experiment reads counts by its content, however it is named."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from experiments import steps
from usual_experiment import GENERATE, TRAIN, TUNE, USUAL, planned

from fairseq_syntax.experiment import contents
from fairseq_syntax.experiment.run import jobs_of
from fairseq_syntax.experiment.running.runner import Runner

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
