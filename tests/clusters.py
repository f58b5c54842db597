"""A cluster for tests, whose jobs run one by one while the experiment waits, and jobs that only leave a file."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import fake_slurm
from helpers import exit_code, fork
from submitit.core.submission import process_job

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.running import cluster_jobs
from fairseq_syntax.experiment.running.cluster import run_on_cluster
from fairseq_syntax.experiment.running.cluster_settings import cluster_of
from fairseq_syntax.experiment.running.cluster_slurm import Slurm
from fairseq_syntax.experiment.running.steps import Job


class FakeCluster:
    def __init__(self, folder, monkeypatch):
        self.file, programs = folder / "slurm.json", folder / "programs"
        self.file.write_text("{}")
        self.set(jobs={}, queue=[], limit=1000, reason="QOSMaxSubmitJobPerUserLimit", silences=0)
        self.runs_scripts = False  # in place of a fork, which has torch imported already
        self.idle_pauses = 0
        programs.mkdir()
        for name in ("sbatch", "squeue", "scancel", "srun"):
            command = shlex.join([sys.executable, "-IS", fake_slurm.__file__, str(self.file), name])
            (programs / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (programs / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
        monkeypatch.setattr(cluster_jobs, "RESULT_SECONDS", 0)
        monkeypatch.setattr(Slurm, "pause", lambda _: self.run_next())

    def __getitem__(self, name):
        return json.loads(self.file.read_text())[name]

    def set(self, **values):
        self.file.write_text(json.dumps(json.loads(self.file.read_text()) | values))

    def options(self):
        """Those of each job so far, with its id, by its name."""
        jobs = [job["options"] | {"id": job_id} for job_id, job in self["jobs"].items()]
        return {job["job-name"].partition("@")[0]: job for job in jobs}

    def run_next(self):
        """The newest job that can start runs, so that only its dependencies hold it back."""
        jobs, queue = self["jobs"], self["queue"]
        if not queue:
            self.idle_pauses += 1
            assert self.idle_pauses < 5, "the experiment waits for nothing"
            return
        ready = [job_id for job_id in queue if job_id in jobs and not set(jobs[job_id]["needs"]) & set(queue)]
        job_id = (ready or queue)[-1]
        self.end(job_id, job_id not in jobs or self._run(job_id, jobs[job_id]))

    def end(self, job_id, has_succeeded):
        ended = {job_id}
        for other, job in self["jobs"].items():
            if not has_succeeded and ended & set(job["needs"]):
                ended.add(other)
        self.set(queue=[other for other in self["queue"] if other not in ended])

    def _run(self, job_id, job):
        environment = job["environment"] | {"SLURM_JOB_ID": job_id, "SLURM_JOB_NODELIST": "node1", "SLURM_NNODES": "1"}
        with Path(fake_slurm.expanded(job["options"]["output"], job_id)).open("a") as log:
            if self.runs_scripts:
                environment["PYTHONPATH"] = os.pathsep.join(sys.path)
                return not subprocess.run(["bash", "-c", job["script"]], env=environment, stderr=log).returncode

        def run():
            os.environ.clear()
            os.environ.update(environment, SUBMITIT_EXECUTOR="slurm")
            process_job(shlex.split(job["script"].splitlines()[-1])[-1])

        return not exit_code(fork(run))


@dataclass
class MarkingJob(Job):
    """Each run adds a line with its environment to the file `mark`."""

    mark: Path = Path()

    def is_done(self):
        return self.mark.exists()

    def environments(self):
        return [json.loads(line) for line in self.mark.read_text().splitlines()]


def marking_jobs(folder, needs_by_name):
    """A job fails if the file NAME.fails exists."""
    folder.mkdir(exist_ok=True)
    return [
        MarkingJob(name=name, needs=needs, steps=partial(_mark, folder, name, needs), mark=folder / name)
        for name, needs in needs_by_name.items()
    ]


def _mark(folder, name, needs):
    if "SUBMITIT_EXECUTOR" in os.environ:  # the command itself only sets a finished job's links
        (folder / f"{name}.started").touch()
        assert all((folder / need).exists() for need in needs)
        if (folder / f"{name}.fails").exists():
            raise InputError(f"{name} has bad input.")
        with (folder / name).open("a") as mark:
            print(json.dumps(dict(os.environ)), file=mark)
    return []


def run_jobs(jobs, work, *slurm, **fields):
    options = ExperimentOptions("own", slurm=list(slurm), **fields)
    return run_on_cluster(jobs, cluster_of(options), options, work / "jobs")
