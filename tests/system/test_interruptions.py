"""Real processes, killed or out of disk space in the middle of their work."""

import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import sys

import pytest
import torch
from helpers import FUSED, contents, exit_code, fork, run_syntax, syntax, syntax_error, syntax_log, train, weights

from fairseq_syntax.syntax.data_bin.reading import DataBin
from fairseq_syntax.syntax.parsers.dependency import DependencyParser
from fairseq_syntax.task import SyntaxTranslationTask


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("fairseq_syntax.syntax.parsers.batching.CHUNK_WORDS", 50)


@pytest.fixture
def command(corpus, dependency_parser):
    """All but the folder."""
    text = ["-s", "en", "-t", "xx", "--trainpref", corpus / "train", "--validpref", corpus / "valid"]
    layers = ["--layers", "states,dependency", "--dependency-parser", dependency_parser]
    return ["prepare", *text, *layers, "--destdir"]


def interrupt(args, function, call, signal_number=signal.SIGKILL):
    """The exit code of a command that gets the signal just before that call of a function of `os`."""

    def run():
        calls, original = itertools.count(1), getattr(os, function)

        def counted(*arguments):
            if next(calls) == call:
                os.kill(os.getpid(), signal_number)
            return original(*arguments)

        setattr(os, function, counted)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.exit(run_syntax(args)[0])

    return exit_code(fork(run))


def test_prepare_killed_anywhere_is_never_taken_for_whole_and_ends_the_same(command, tmp_path):
    syntax(*command, tmp_path / "whole")
    for call in itertools.count(1, 7):
        folder = tmp_path / str(call)
        if interrupt([*command, folder], "replace", call) == 0:
            break
        assert "manifest.json: no such file" in syntax_error("check", folder)
        syntax(*command, folder)
        assert contents(folder) == contents(tmp_path / "whole")
    assert call > 50


@pytest.mark.parametrize(("signal_number", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_prepare_keeps_the_old_data_bin_and_parses_only_what_is_left(
    command, tmp_path, monkeypatch, signal_number, code
):
    for name in ("whole", "bin"):
        syntax(*command, tmp_path / name, "--layers", "states")
    add = ["prepare", "--layers", "dependency", *command[-3:]]
    report, before = syntax(*add, tmp_path / "whole"), syntax("check", tmp_path / "bin")
    assert interrupt([*add, tmp_path / "bin"], "fsync", 20, signal_number) == code  # amid the second chunk's files
    assert syntax("check", tmp_path / "bin") == before

    parsed, parse = [], DependencyParser.parse
    monkeypatch.setattr(DependencyParser, "parse", lambda self, words, **_: parsed.extend(words) or parse(self, words))
    status, out, log = run_syntax([*add, tmp_path / "bin"])
    assert (status, out) == (0, report)
    assert 6 < len(parsed) < 18 and f"{18 - len(parsed)} of 12 sentences are done already" in log
    assert contents(tmp_path / "bin") == contents(tmp_path / "whole")


def test_a_layer_from_files_goes_on_only_with_the_same_file(corpus, tmp_path):
    for path in corpus.glob("train.*"):
        shutil.copy(path, tmp_path)
    syntax("prepare", "-s", "en", "-t", "xx", "--trainpref", tmp_path / "train", "--destdir", tmp_path / "whole")
    add = ["prepare", "--layers", "dependency", "--destdir"]
    for name in ("same", "edited"):
        assert interrupt([*add, shutil.copytree(tmp_path / "whole", tmp_path / name)], "replace", 2) == -9
    syntax(*add, tmp_path / "whole")
    assert "are done already" in syntax_log(*add, tmp_path / "same")
    assert contents(tmp_path / "same") == contents(tmp_path / "whole")

    trees = tmp_path / "train.en.conllu"
    trees.write_text(trees.read_text().replace("\troot\t", "\ttop\t"))
    log = syntax_log(*add, tmp_path / "edited")
    assert "are done already" not in log and "holds work on other text or options" in log
    assert "root" not in DataBin.prepared(tmp_path / "edited").spec("dependency").labels


def on_a_full_disk(args, largest_file):
    def run():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
        assert syntax_error(*args).startswith("error: the disk is full")

    assert exit_code(fork(run)) == 0


@pytest.mark.parametrize("largest_file", [100, 70_000, 500_000])  # in the text, amid the states, in the parser's copy
def test_prepare_survives_a_full_disk(command, tmp_path, largest_file):
    for name in ("whole", "bin"):
        syntax(*command[:-5], "--destdir", tmp_path / name)
    syntax(*command, tmp_path / "whole")
    before = syntax("check", tmp_path / "bin")
    on_a_full_disk([*command, tmp_path / "bin"], largest_file)
    assert syntax("check", tmp_path / "bin") == before
    assert ("are done already" in syntax_log(*command, tmp_path / "bin")) == (largest_file > 100)
    assert contents(tmp_path / "bin") == contents(tmp_path / "whole")


def test_a_second_prepare_is_turned_away(command, tmp_path):
    started, released = (multiprocessing.get_context("fork").Event() for _ in range(2))

    def first():
        fsync = os.fsync
        os.fsync = lambda file: (started.set(), released.wait(60), fsync(file))
        syntax(*command, tmp_path)

    process = fork(first)
    assert started.wait(60)
    assert "another `prepare` is writing" in syntax_error(*command, tmp_path)
    released.set()
    assert exit_code(process) == 0
    assert "states, dependency" in syntax("check", tmp_path)


@pytest.mark.parametrize("kind", ["dependency", "constituency"])
def test_train_parser_goes_on_after_the_last_finished_epoch(corpus, tmp_path, kind):
    trees = ["--train", corpus / "test.en.conllu", "--dev", corpus / "valid.en.conllu"]
    command, out = ["train-parser", kind, *trees, "--epochs", 3, "--out"], tmp_path / "parser"
    syntax(*command, tmp_path / "whole")
    assert interrupt([*command, out], "replace", 2) == -9
    assert "training has not ended" in syntax_error("parse", "--parser", out, "--format", "ptb", corpus / "test.en")
    assert "with other treebanks or options" in syntax_error(*command, out, "--seed", 2)
    on_a_full_disk([*command, out], 100_000)
    assert interrupt([*command, out], "fsync", 2, signal.SIGINT) == 130
    log = syntax_log(*command, out)
    assert "going on after epoch 2" in log and log.count(": loss") == 1
    assert contents(out) == contents(tmp_path / "whole")


@pytest.mark.parametrize("arch", ["lstm_sawr", "transformer_forest_soa"])
def test_resumed_training_has_the_losses_of_an_unbroken_run(data_bin, tmp_path, arch):
    def run(name, stop_at=None):
        def logged(task, update_num, **arguments):
            if update_num == stop_at:
                os.kill(os.getpid(), signal.SIGKILL)
            result = step(task, update_num=update_num, **arguments)
            with (tmp_path / f"{name}.losses").open("a") as losses:
                print(update_num, result[0].item(), file=losses)
            return result

        step, SyntaxTranslationTask.train_step = SyntaxTranslationTask.train_step, logged
        flags = [*FUSED, "--dropout", 0.3, "--batch-size", 4, "--save-interval-updates", 4]
        train(data_bin, arch, tmp_path / name, *flags, updates=8)

    codes = [exit_code(fork(run, *args)) for args in (["whole"], ["broken", 5], ["broken"])]
    assert codes == [0, -9, 0]
    whole, broken = ((tmp_path / f"{name}.losses").read_text().splitlines() for name in ("whole", "broken"))
    assert broken == whole[:5] + whole[4:]  # the fifth update is lost, and made again
    torch.testing.assert_close(*(weights(tmp_path / name / "checkpoint_last.pt") for name in ("whole", "broken")))
