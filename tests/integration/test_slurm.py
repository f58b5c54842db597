"""What --slurm asks of Slurm and makes of its answers, with programs that keep a queue."""

import logging
import os
import re
import sys
from dataclasses import replace

import pytest
import torch
from clusters import FakeCluster, marking_jobs, run_jobs
from experiments import experiment
from fairseq.dataclass.configs import DistributedTrainingConfig
from fairseq.distributed.utils import infer_init_method
from omegaconf import OmegaConf

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.running.cluster_settings import cluster_of
from fairseq_syntax.experiment.running.steps import Job

OPTIONS = ["en-ja", "--methods", "baseline,sawr", "--shards", 2]
CHAIN = {"a": [], "b": ["a"], "c": ["b"]}
FORK = CHAIN | {"other": []}


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    return FakeCluster(tmp_path, monkeypatch)


def like_the_tutorial():
    """What each of 41 jobs needs."""
    shards, models = [f"shard{n}" for n in range(4)], range(17)
    needs = {"parser": []} | {shard: ["parser"] for shard in shards} | {"prepare": ["parser", *shards]}
    needs |= {f"train{n}": ["prepare"] for n in models} | {f"generate{n}": [f"train{n}"] for n in models}
    return needs | {"compare": [f"generate{n}" for n in models]}


def runs_of(jobs):
    return [len(job.environments()) if job.is_done() else 0 for job in jobs]


def test_jobs_wait_for_what_they_need_and_get_the_devices_that_they_use(slurm, recorded):
    flags = ["--slurm", "gpus_per_node=2", "--slurm", "partition=gpu", "--slurm", "cpu:partition=small"]
    recorded.run(*OPTIONS, *flags, "--slurm", "time=90", "--no-wait")
    jobs = slurm.options()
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


def test_finished_work_is_not_submitted_again(slurm, recorded, tmp_path):
    recorded.run("en-ja", "--methods", "forest_soa")
    log = experiment("en-ja", "--methods", "forest_soa", "--slurm", "--no-wait", "--work", tmp_path / "work")[1]
    assert "The full reports are in" in log and not slurm.options()
    recorded.run("en-ja", "--methods", "forest_soa,sawr", "--slurm", "--no-wait")
    assert "train-sawr-seed-1" in slurm.options() and not any("forest" in name for name in slurm.options())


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


def test_a_job_that_ends_without_a_result_is_named(slurm, tmp_path, caplog):
    slurm.run_next = lambda: slurm.end("1", has_succeeded=False)
    with pytest.raises(InputError, match=r"^a was cancelled or killed.*1_0_log.out"):
        run_jobs(marking_jobs(tmp_path, CHAIN), tmp_path)
    assert "c could not start" in caplog.text


def test_an_interruption_cancels_the_jobs_of_this_command_alone(slurm, tmp_path, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    jobs = marking_jobs(tmp_path, CHAIN)
    slurm.set(limit=1)
    run_jobs(jobs, tmp_path, no_wait=True)
    slurm.set(limit=3)
    slurm.run_next = interrupt
    monkeypatch.setenv("SCANCEL_PARTITION", "another")
    with pytest.raises(KeyboardInterrupt):
        run_jobs(jobs, tmp_path)
    assert len(slurm["jobs"]) == 3 and slurm["queue"] == ["1"]


def test_a_job_is_one_task_on_a_whole_node_and_in_any_folder(slurm, tmp_path):
    slurm.runs_scripts = True
    jobs, work = marking_jobs(tmp_path, {"a": []}), tmp_path / 'my "w%j" #1'
    assert run_jobs(jobs, work, "exclusive=user", "gpus_per_task=2")
    assert [environment["SLURM_NTASKS"] for environment in jobs[0].environments()] == ["1"]
    assert "Job completed successfully" in (work / "jobs/1_0_log.out").read_text()


@pytest.mark.parametrize("setting", ["ntasks=2", "ntasks-per-node=2", "tasks_per_node=2", "ntasks_per_gpu=1"])
def test_more_tasks_are_refused(setting):
    with pytest.raises(InputError, match="one task on one node"):
        cluster_of(ExperimentOptions("own", slurm=[setting]))


@pytest.mark.parametrize("name", ["w%j", "%t/%A/%a", "100%", "a%%b %x %4j", "a b;(ü)*&"])
def test_the_logs_are_in_the_work_folder_whatever_its_name(slurm, tmp_path, name):
    jobs, work = marking_jobs(tmp_path, CHAIN), tmp_path / "top" / name
    assert not run_jobs(jobs, work, no_wait=True) and run_jobs(jobs, work) and runs_of(jobs) == [1, 1, 1]
    logs = [path for path in (tmp_path / "top").rglob("*.out") if ".fairseq-syntax-jobs" not in str(path)]
    assert sorted(logs) == [work / f"jobs/{number}_0_log.out" for number in "123"]


def test_the_local_executor_takes_a_percent_sign_too(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    jobs = marking_jobs(tmp_path, {"a": []})
    assert run_jobs(jobs, tmp_path / "w%j", "cluster=local", devices="cpu") and runs_of(jobs) == [1]
    assert len(list(tmp_path.glob("w%j/jobs/*.out"))) == 1


@pytest.mark.parametrize("variable", ["SQUEUE_PARTITION", "SQUEUE_ACCOUNT", "SQUEUE_STATES", "SBATCH_CLUSTERS"])
def test_a_queued_job_is_never_taken_for_killed(slurm, tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, "another")
    jobs = marking_jobs(tmp_path, CHAIN)
    assert run_jobs(jobs, tmp_path) and runs_of(jobs) == [1, 1, 1]


def test_a_busy_controller_is_asked_again(slurm, tmp_path):
    jobs = marking_jobs(tmp_path, CHAIN)
    run_jobs(jobs, tmp_path, no_wait=True)
    slurm.set(silences=1)
    assert run_jobs(jobs, tmp_path) and len(slurm["jobs"]) == 3


def test_a_job_inherits_nothing_of_the_job_that_submits_it(slurm, tmp_path, monkeypatch):
    outer = {"SLURM_ARRAY_JOB_ID": "77", "SLURM_ARRAY_TASK_ID": "3", "SLURM_MEM_PER_CPU": "9", "SLURM_CPU_BIND": "0x1"}
    outer |= {"SRUN_CPUS_PER_TASK": "9", "CUDA_VISIBLE_DEVICES": "5", "LOCAL_RANK": "1", "SBATCH_OUTPUT": "/missing/x"}
    kept = {"SLURM_CONF": "/site/slurm.conf", "HF_HOME": "/models"}
    for name, value in (outer | kept).items():
        monkeypatch.setenv(name, value)
    jobs, before = marking_jobs(tmp_path, {"a": []}), dict(os.environ)
    assert run_jobs(jobs, tmp_path) and os.environ == before
    (environment,) = jobs[0].environments()
    assert not environment.keys() & outer and environment.items() >= kept.items()


def test_the_users_settings_win_over_the_defaults_of_the_environment(slurm, tmp_path, monkeypatch):
    for name, value in {"ACCOUNT": "lab", "PARTITION": "default", "JOB_NAME": "shell", "GRES": "gpu:8"}.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    run_jobs(marking_jobs(tmp_path, {"a": []}), tmp_path, "partition=gpu", no_wait=True)
    job = slurm.options()["a"]
    assert (job["account"], job["partition"], job.get("gres")) == ("lab", "gpu", None)


def test_fairseq_starts_a_process_for_each_gpu_of_a_job(slurm, tmp_path, monkeypatch):
    slurm.runs_scripts = True
    jobs = marking_jobs(tmp_path, {"a": []})
    run_jobs(jobs, tmp_path, "gpus_per_node=2", "setup=export MASTER_ADDR=node1 MASTER_PORT=1 WORLD_SIZE=1 RANK=0")
    monkeypatch.setattr(os, "environ", jobs[0].environments()[0])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    config = OmegaConf.create(vars(DistributedTrainingConfig(distributed_world_size=2)) | {"tpu": False, "fp16": False})
    infer_init_method(config)
    assert config.distributed_init_method.startswith("tcp://localhost:") and not config.distributed_no_spawn
    assert config.distributed_world_size == config.distributed_num_procs == 2


@pytest.mark.parametrize("limit", [20, 2])
def test_all_jobs_run_once_under_a_limit_on_queued_jobs(slurm, tmp_path, limit, capsys):
    slurm.set(limit=limit)
    jobs = marking_jobs(tmp_path, like_the_tutorial())
    assert run_jobs(jobs, tmp_path) and runs_of(jobs) == [1] * 41 and len(slurm["jobs"]) == 41
    assert "sbatch" not in capsys.readouterr().err and len(list(tmp_path.glob("jobs/*.pkl"))) == 2 * 41


@pytest.mark.parametrize(
    ("reason", "is_shared"),
    [
        ("QOSMaxSubmitJobPerUserLimit", False),
        ("AssocMaxSubmitJobLimit", False),
        ("QOSGrpSubmitJobsLimit", True),
        ("AssocGrpSubmitJobsLimit", True),
        ("MaxSubmitJobsPerAccount", True),
    ],
)
def test_a_queue_that_other_jobs_fill_is_waited_for_unless_the_limit_is_zero(slurm, tmp_path, reason, is_shared):
    jobs = marking_jobs(tmp_path, CHAIN)
    slurm.set(limit=0, reason=reason)
    if is_shared:  # squeue does not show that others' jobs fill it
        with pytest.raises(InputError, match=f"Slurm has taken no job: {reason}.*account=NAME"):
            run_jobs(jobs, tmp_path, no_wait=True)
    else:
        with pytest.raises(InputError, match=f"Slurm refuses a: {reason}"):
            run_jobs(jobs, tmp_path)
    slurm.set(limit=1, queue=["900"])
    assert run_jobs(jobs, tmp_path) and runs_of(jobs) == [1, 1, 1]


def test_a_busy_controller_is_waited_for_but_another_failure_of_squeue_is_an_error(slurm, tmp_path):
    jobs = marking_jobs(tmp_path, CHAIN)
    slurm.set(silences=1000, silence="squeue: error: 'typo' is an invalid entry for --cluster")
    with pytest.raises(InputError, match="squeue fails: .*invalid entry"):
        run_jobs(jobs, tmp_path, no_wait=True)
    slurm.idle_pauses = 0
    slurm.set(silences=3, silence="slurm_load_jobs error: Unable to contact slurm controller")
    assert run_jobs(jobs, tmp_path)


def test_another_refusal_is_an_error_that_cancels_nothing(slurm, tmp_path):
    first, second = marking_jobs(tmp_path, {"a": [], "b": []})
    with pytest.raises(InputError, match=r"Slurm refuses b: .*Invalid partition.* accepted go on"):
        run_jobs([first, replace(second, gpus=0)], tmp_path, "cpu:partition=missing")
    assert slurm["queue"] == ["1"]


def test_repeating_without_waiting_gets_further_and_queues_nothing_twice(slurm, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    slurm.set(limit=2)
    jobs = marking_jobs(tmp_path, FORK)
    for _ in range(2):
        caplog.clear()
        assert not run_jobs(jobs, tmp_path, no_wait=True)
        assert slurm["queue"] == ["1", "2"] and "are left (2): c; other" in caplog.text
    slurm.run_next()
    assert not run_jobs(jobs, tmp_path, no_wait=True)
    assert slurm["queue"] == ["2", "3"] and slurm["jobs"]["3"]["needs"] == ["2"]
    assert run_jobs(jobs, tmp_path) and runs_of(jobs) == [1] * 4 and len(slurm["jobs"]) == 4
    assert run_jobs(jobs, tmp_path, no_wait=True)


def test_a_queued_job_stands_for_no_job_with_other_options_or_inputs(slurm, tmp_path):
    old, new = (marking_jobs(tmp_path / inputs, {"a": []}) for inputs in ("old", "new"))
    run_jobs(old, tmp_path, no_wait=True)
    run_jobs(old, tmp_path, no_wait=True, threads=3)
    assert slurm["queue"] == ["1", "2"]
    assert run_jobs(new, tmp_path) and runs_of(new) == [1]


@pytest.mark.parametrize("limit", [1, 20])
def test_a_failure_drops_only_the_jobs_that_need_it(slurm, tmp_path, limit):
    slurm.set(limit=limit)
    jobs = marking_jobs(tmp_path, FORK)
    (tmp_path / "a.fails").touch()
    with pytest.raises(InputError, match=r"^a has bad input"):
        run_jobs(jobs, tmp_path)
    assert runs_of(jobs) == [0, 0, 0, 1] and not (tmp_path / "b.started").exists()
    (tmp_path / "a.fails").unlink()
    assert run_jobs(jobs, tmp_path) and runs_of(jobs) == [1] * 4


def test_a_job_does_not_start_after_a_failure_that_slurm_has_forgotten(slurm, tmp_path):
    run_jobs(marking_jobs(tmp_path, CHAIN), tmp_path, no_wait=True)
    slurm.set(queue=["2"])
    slurm.run_next()
    assert (tmp_path / "jobs/2_0_result.pkl").exists() and not (tmp_path / "b.started").exists()
