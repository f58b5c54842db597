"""What --slurm asks of Slurm, with an sbatch that only keeps each script."""

import os
import re

import pytest
from experiments import experiment

from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.running import cluster
from fairseq_syntax.experiment.running.cluster_settings import cluster_of
from fairseq_syntax.experiment.running.steps import Job

PROGRAMS = {
    "sbatch": 'n=$(($(ls "$KEPT" | wc -l) + 1)); cp "$1" "$KEPT/$n"; echo "Submitted batch job $n"',
    "srun": "",
    "squeue": "",  # so every job has ended
    "sacct": "exit 1",  # as on a cluster without accounting
    "scancel": 'echo "$@" >> "$KEPT/../cancelled"',
}
OPTIONS = ["en-ja", "--methods", "baseline,sawr", "--shards", 2]


@pytest.fixture
def submitted(tmp_path, monkeypatch):
    """A function that gives the options of each job so far, by its name."""
    for folder in ("programs", "kept"):
        (tmp_path / folder).mkdir()
    for name, body in PROGRAMS.items():
        (tmp_path / "programs" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "programs" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "programs"), prepend=os.pathsep)
    monkeypatch.setenv("KEPT", str(tmp_path / "kept"))
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0)
    monkeypatch.setattr(cluster, "RESULT_SECONDS", 0)

    def jobs():
        scripts = {path.name: path.read_text() for path in (tmp_path / "kept").iterdir()}
        found = [dict(re.findall(r"#SBATCH --([\w-]+)=?(.*)", text), id=number) for number, text in scripts.items()]
        return {job["job-name"].partition("@")[0]: job for job in found}

    return jobs


def test_jobs_wait_for_what_they_need_and_get_the_devices_that_they_use(submitted, recorded):
    slurm = ["--slurm", "gpus_per_node=2", "--slurm", "partition=gpu", "--slurm", "cpu:partition=small"]
    recorded.run(*OPTIONS, *slurm, "--slurm", "time=90", "--no-wait")
    jobs = submitted()
    names = {job["id"]: name for name, job in jobs.items()}
    needs = {name: [names[n] for n in re.findall(r"afterok:(\d+)", job["dependency"])] for name, job in jobs.items()}
    assert "data" not in jobs and len(recorded.calls) == len(recorded.having("preprocess")) == 2  # downloads ran here
    assert needs["prepare-states"] == ["dependency-parser", "prepare-text", *(f"parse-states-shard-{n}" for n in "01")]
    assert needs["train-baseline-seed-1"] == ["prepare-text"] and "prepare-states" in needs["train-sawr-seed-1"]
    assert needs["compare"] == ["generate-with-baseline-seed-1", "generate-with-sawr-seed-1"]
    devices = {name: (job["partition"], job.get("gpus-per-node")) for name, job in jobs.items()}
    assert devices["train-sawr-seed-1"] == ("gpu", "2") and devices["generate-with-sawr-seed-1"] == ("gpu", "1")
    assert devices["compare"] == ("small", None)
    assert all(job["time"] == "90" and "requeue" in job and "singleton" in job["dependency"] for job in jobs.values())


def test_finished_work_is_not_submitted_again(submitted, recorded, tmp_path):
    recorded.run("en-ja", "--methods", "forest_soa")
    log = experiment("en-ja", "--methods", "forest_soa", "--slurm", "--no-wait", "--work", tmp_path / "work")[1]
    assert "The full reports are in" in log and not submitted()
    recorded.run("en-ja", "--methods", "forest_soa,sawr", "--slurm", "--no-wait")
    assert "train-sawr-seed-1" in submitted() and not any("forest" in name for name in submitted())


@pytest.mark.parametrize(
    ("asked", "gpus", "for_decoding", "for_the_rest"),
    [
        ("gres=gpu", 1, "gpu:1", None),
        ("gres=gpu:4", 4, "gpu:1", None),
        ("gres=gpu:2080ti", 1, "gpu:2080ti:1", None),
        ("gres=gpu:a100:2,disk:9", 2, "gpu:a100:1,disk:9", "disk:9"),
        ("gpus_per_node=a100:2", 2, "a100:1", None),
        ("gpus_per_task=2", 2, "1", None),
    ],
)
def test_each_way_to_ask_for_gpus(asked, gpus, for_decoding, for_the_rest):
    found = cluster_of(ExperimentOptions("own", slurm=[asked]))
    requests = [found.settings_for(Job("", [], list, count)).get(asked.partition("=")[0]) for count in (1, 0)]
    assert (found.gpus, *requests) == (gpus, for_decoding, for_the_rest)


def test_a_job_that_ends_without_a_result_is_named(submitted, recorded, tmp_path):
    log = experiment(*OPTIONS, "--slurm", "--work", tmp_path / "work", status=1)[1]
    assert (
        log.splitlines()[-1].startswith("error: dependency parser was cancelled or killed")
        and "compare could not start" in log
    )


def test_an_interruption_cancels_the_jobs(submitted, recorded, tmp_path, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(cluster.Submissions, "follow", interrupt)
    experiment(*OPTIONS, "--slurm", "--work", tmp_path / "work", status=130)
    assert sorted((tmp_path / "cancelled").read_text().split()) == sorted(job["id"] for job in submitted().values())
