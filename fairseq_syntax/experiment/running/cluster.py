"""--slurm: submits the jobs through submitit. Slurm then orders them, and starts again those that it has pre-empted."""

import logging
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

from fairseq_syntax.errors import InputError, message_for
from fairseq_syntax.experiment.keys import key
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.running.cluster_settings import NUMBERS, Cluster
from fairseq_syntax.experiment.running.local import Slot, run_in_order
from fairseq_syntax.experiment.running.runner import Runner
from fairseq_syntax.experiment.running.steps import Job

logger = logging.getLogger(__name__)

TIME_LIMITS = 50  # how often a job goes on after its time is up
POLL_SECONDS, RESULT_SECONDS = 10, 20  # the second is for a shared file system to show a finished job's result


class ResumingJob(submitit.helpers.Checkpointable):
    """submitit calls it again after pre-emption or a time limit, and its steps go on from what they have saved."""

    def __call__(self, job: Job, environment: dict[str, str]) -> None:
        logging.basicConfig(format="%(asctime)s | %(message)s", level=logging.INFO, force=True)
        Runner().run_job(job, environment)


def run_on_cluster(jobs: list[Job], cluster: Cluster, options: ExperimentOptions, folder: Path) -> bool:
    """Returns whether all jobs have finished, which with --no-wait they may not have. `folder` gets their logs."""
    if cluster.kind == "slurm" and not shutil.which("sbatch"):
        raise InputError("--slurm needs sbatch, which is not on the PATH. Run this on your cluster's login node.")
    if not cluster.gpus and options.devices != "cpu":
        logger.warning("the jobs get no GPU. Add --slurm gpus_per_node=1, or --devices cpu if that is meant.")
    submissions = Submissions(cluster, options, folder)
    jobs = _unfinished(jobs)
    if cluster.kind == "local":  # it knows no dependencies, so each job is submitted when it can start
        run_in_order(jobs, submissions.run, options.jobs, submissions.cancel)
        return True
    try:
        for job in jobs:
            submissions.submit(job)
        failures = [] if options.no_wait else submissions.follow(jobs)
    except BaseException:  # such as Ctrl-C or SIGTERM. A lost terminal leaves the jobs running.
        submissions.cancel()
        raise
    if failures:
        raise InputError(f"{failures[0]} Repeat the command to go on from there.")
    return not (jobs and options.no_wait)


def _unfinished(jobs: list[Job]) -> list[Job]:
    """The jobs to submit, each needing only others of them. Downloads run here, and finished jobs set their links."""
    left: list[Job] = []
    waits: dict[str, list[str]] = {}  # by job, the submitted ones that its successors must wait for
    for job in jobs:
        needs = [other.name for other in left if other.name in job.needs]
        turn = [name for earlier in job.after for name in waits[earlier]]
        if needs or not (job.downloads or job.is_done()):
            left.append(replace(job, needs=list(dict.fromkeys([*needs, *turn])), after=()))
            waits[job.name] = [job.name]
        else:
            Runner().run_job(job, {})
            waits[job.name] = turn
    return left


class Submissions:
    def __init__(self, cluster: Cluster, options: ExperimentOptions, folder: Path) -> None:
        self.cluster, self.options, self.folder = cluster, options, folder
        self.active: dict[str, Any] = {}  # submitit's jobs, by the names of ours

    def run(self, job: Job) -> None:
        self.submit(job)
        self.check(job)

    def submit(self, job: Job) -> None:
        settings = self.cluster.settings_for(job)
        numbers = {name: int(settings.pop(name)) for name in NUMBERS if name in settings}
        executor = submitit.AutoExecutor(self.folder, self.cluster.kind, slurm_max_num_timeout=TIME_LIMITS)
        executor.update_parameters(stderr_to_stdout=True, **{name: n for name, n in numbers.items() if n})
        if self.cluster.kind == "slurm":
            executor.update_parameters(**self._sbatch_options(job, settings))
        else:
            executor.update_parameters(gpus_per_node=min(job.gpus, self.cluster.gpus))
        threads = self.options.threads or numbers["cpus_per_task"]
        slot = Slot([] if self.options.devices == "cpu" else None, threads=threads)
        try:
            self.active[job.name] = submitted = executor.submit(ResumingJob(), job, slot.environment)
        except (FailedJobError, FailedSubmissionError) as error:
            raise InputError(f"Slurm refuses the job: {' '.join(str(error).split())}. Check --slurm.") from None
        logger.info("%s: submitted as job %s, with the log %s", job.name, submitted.job_id, submitted.paths.stdout)

    def _sbatch_options(self, job: Job, settings: dict[str, str]) -> dict[str, Any]:
        # With `singleton`, a job waits for its namesake from an earlier command, without holding a node meanwhile.
        after = ["singleton", *(f"afterok:{self.active[name].job_id}" for name in job.needs)]
        ours = {"dependency": ",".join(after), "kill_on_invalid_dep": "yes", "requeue": True}
        return {
            "name": f"{re.sub(r'[^A-Za-z0-9_]+', '-', job.name)}@{key(self.folder)[:6]}",
            "slurm_setup": [settings.pop("setup")] if "setup" in settings else None,
            "slurm_additional_parameters": ours | settings,
        }

    def check(self, job: Job) -> None:
        """Wait for a job, and raise its error if it has one."""
        submitted = self.active[job.name]
        error = submitted.exception()
        del self.active[job.name]
        if error:
            cause = message_for(error) or f"{job.name} failed or was cancelled."
            raise InputError(f"{cause.removeprefix('error: ')} (The job's log is {submitted.paths.stdout})")
        logger.info("%s: finished", job.name)

    def follow(self, jobs: Sequence[Job]) -> list[str]:
        """Wait until Slurm has ended all jobs. Returns a message for each that failed."""
        failed: set[str] = set()
        messages = []
        while self.active:
            time.sleep(POLL_SECONDS)
            # submitit asks sacct, which not every cluster has, and takes a pre-empted job's error for its end.
            queue = subprocess.run(["squeue", "--me", "--noheader", "--format=%i"], capture_output=True, text=True)
            if queue.returncode:  # a busy controller answers later
                logger.warning("%s", queue.stderr.strip())
                continue
            queued = set(queue.stdout.split())
            ended = {name for name, submitted in self.active.items() if submitted.job_id not in queued}
            for job in (job for job in jobs if job.name in ended):
                try:
                    self._check_ended(job, is_orphan=bool(failed.intersection(job.needs)))
                except InputError as error:
                    logger.error("%s", error)
                    failed.add(job.name)
                    messages.append(str(error))
        return messages

    def _check_ended(self, job: Job, is_orphan: bool) -> None:
        submitted = self.active[job.name]
        deadline = time.monotonic() + RESULT_SECONDS * (not is_orphan)
        while not submitted.paths.result_pickle.exists() and time.monotonic() < deadline and not submitted.done():
            time.sleep(1)
        if submitted.paths.result_pickle.exists():
            return self.check(job)
        del self.active[job.name]
        if is_orphan:
            raise InputError(f"{job.name} could not start, since a job that it needs has failed.")
        raise InputError(f"{job.name} was cancelled or killed. (The job's log is {submitted.paths.stdout})")

    def cancel(self) -> None:
        for submitted in reversed(list(self.active.values())):
            submitted.cancel(check=False)
