"""Experiments as installed programs: killed, side by side, as a script and through submitit. All give one result."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch
from experiments import OWN, RECIPES, experiment, own_corpus, run_forked, start, steps, tiny
from helpers import rows, syntax

from benchmarks.results import rows as recorded_rows
from fairseq_syntax.experiment.demo.grammar import write_corpus
from fairseq_syntax.experiment.running.runner import Runner

RUNS = "en-xx/own-small/lstm"


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_corpus(folder / "trees", {"train": 60, "dev": 8})
    for split in ("train", "dev"):
        (folder / "trees" / f"{split}.en.conllu").rename(folder / "trees" / f"en-ud-{split}.conllu")
    inputs = ["--data", own_corpus(folder / "my corpus"), "--treebanks", folder / "trees", "--parser-epochs", 1]
    return [*OWN[1:], *inputs, "--methods", "baseline,sawr", "--updates", 60, *tiny()]


def outputs(work, system):
    return [rows((work / RUNS / system / f"seed1/{name}.out").read_text(), "H") for name in ("valid", "test")]


@pytest.fixture(scope="module")
def unbroken(options, tmp_path_factory):
    """Each system's translations with their scores."""
    work = tmp_path_factory.mktemp("unbroken")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Runner, "run_command", run_forked)
        experiment("own", *options, "--work", work, "--until", "generate")
    return {system: outputs(work, system) for system in ("baseline", "sawr")}


def processes_in(folder):
    """The command lines that name this folder."""
    lines = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True, check=True).stdout
    return [line for line in lines.splitlines() if str(folder) in line]


def run_until(process, number, *signs):
    """Send the signal to the recipe alone, when one line of its log has all the signs."""
    log = ""
    with process:
        for line in process.stderr:
            log += line
            if all(sign in line for sign in signs):
                process.send_signal(number)
                break
    assert process.returncode in (-number, 128 + number), log
    return log


def test_a_recipe_that_is_killed_leaves_no_process_and_finishes_as_an_unbroken_one(
    options, unbroken, tmp_path, monkeypatch
):
    work = tmp_path / "my work"
    command, runs = [RECIPES / "own.sh", *options, "--work", work], work / RUNS

    first = run_until(start(*command), signal.SIGTERM, "update 8 of 60")
    assert steps(first, "running")[-1] == "train baseline, seed 1" and not processes_in(work)
    second = run_until(start(*command, "--jobs", 2), signal.SIGKILL, "train sawr, seed 1", "update 8 of 60")
    assert sorted(steps(second, "done already")) == sorted(steps(first, "running")[:-1])
    for _ in range(100):  # the commands' watchers notice the death by themselves
        time.sleep(0.1 * bool(processes_in(work)))
    assert not processes_in(work)

    table, log = (third := start(*command, "--jobs", 2)).communicate()
    assert "update 2 of 60" in first and "resumed from its checkpoint" in log
    assert third.returncode == 0 and "update 2 of 60" not in log and "waiting" not in log, log
    for system in ("baseline", "sawr"):
        checkpoint = torch.load(runs / system / "seed1/checkpoint_last.pt")
        assert checkpoint["optimizer_history"][-1]["num_updates"] == 60 and outputs(work, system) == unbroken[system]
        assert checkpoint["cfg"]["task"]["precision"] == "auto" and checkpoint["cfg"]["dataset"]["batch_size"] == 80
    bleu = json.loads((runs / "report/test.json").read_text())["systems"][1]["scores"]["BLEU"]["mean"]
    assert ["sawr", f"{bleu:.2f}"] in [line.split()[::2] for line in table.splitlines()]
    assert all((runs / f"report/test.{suffix}").stat().st_size for suffix in ("html", "md", "tex", "txt"))

    monkeypatch.setattr(recorded_rows, "ROWS", tmp_path / "rows")
    row = json.loads(recorded_rows.record(runs / "sawr/seed1").read_text())
    assert row["scores"]["test"]["BLEU"] == round(bleu, 2) and "seconds" not in row and "threads" not in row["hardware"]
    assert row["choice"]["search"] == json.loads((runs / "sawr/seed1/choice.json").read_text())["search"]
    left = {path.name for path in (runs / "sawr/seed1").glob("*.pt")}
    assert left == {f"checkpoint_{name}.pt" for name in ("best", "best_loss", "last", "mean")}

    again, log = start(*command).communicate()
    assert again == table and not steps(log, "running")
    syntax("export", runs.parent / "bin", "--path", runs / "sawr/seed1/checkpoint_best.pt", "--out", tmp_path / "model")
    assert json.loads((tmp_path / "model/text.json").read_text())["source"]["sentencepiece_model"]


def test_a_dry_runs_script_gives_the_same_translations(options, unbroken, tmp_path, scripts_on_path):
    script = syntax("experiment", "own", *options, "--methods", "baseline", "--work", tmp_path, "--dry-run")
    result = subprocess.run(["sh"], input=script, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert outputs(tmp_path, "baseline") == unbroken["baseline"] and (tmp_path / RUNS / "report/summary.md").exists()


def test_submitit_runs_the_jobs_and_shards_the_parsing(options, unbroken, tmp_path, monkeypatch):
    options = ["own", *options, "--methods", "sawr", "--work", tmp_path]
    with monkeypatch.context() as patched:
        patched.setattr(Runner, "run_command", run_forked)
        experiment(*options, "--until", "parser")
    cluster = ["--slurm", "cluster=local", "--shards", 2, "--jobs", 2, "--threads", 1, "--devices", "cpu"]
    log = experiment(*options, *cluster, "--until", "generate")[1]
    assert "data" in steps(log, "done already") and log.count("submitted as job") == 6
    assert "sentences merged from shards" in "".join(path.read_text() for path in tmp_path.glob(f"{RUNS}/jobs/*.out"))
    assert outputs(tmp_path, "sawr") == unbroken["sawr"]

    monkeypatch.setattr(recorded_rows, "ROWS", tmp_path / "rows")
    assert json.loads(recorded_rows.record(tmp_path / RUNS / "sawr/seed1").read_text())["seconds"]["clock"] > 0


def test_a_failed_training_names_its_cause(options, tmp_path, monkeypatch):
    options = ["own", *options, "--methods", "baseline", "--work", tmp_path]
    with monkeypatch.context() as patched:
        patched.setattr(Runner, "run_command", run_forked)
        experiment(*options, "--until", "prepare")
    table, log = experiment(*options, "--set", "model.decoder_out_embed_dim=7", status=1)
    running, error = log.splitlines()[-2:]
    assert running.endswith("train baseline, seed 1: running") and not table
    assert error.startswith("error: train baseline, seed 1 failed: shared embeddings need --decoder-out-embed-dim")
    assert Path(error.rpartition(" is ")[2].rstrip(")")).stat().st_size
