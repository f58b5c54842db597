"""--slurm: runs the unfinished jobs on a cluster, which orders them and starts again those that it has pre-empted."""

import logging
import shutil
import time
from dataclasses import replace
from pathlib import Path

import submitit

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.running.cluster_jobs import Submitter, failure_of
from fairseq_syntax.experiment.running.cluster_logs import JobLogs
from fairseq_syntax.experiment.running.cluster_queue import Queue
from fairseq_syntax.experiment.running.cluster_settings import Cluster
from fairseq_syntax.experiment.running.cluster_slurm import clean_environment
from fairseq_syntax.experiment.running.local import run_in_order
from fairseq_syntax.experiment.running.runner import Runner
from fairseq_syntax.experiment.running.steps import Job, numbered

logger = logging.getLogger(__name__)


def run_on_cluster(jobs: list[Job], cluster: Cluster, options: ExperimentOptions, folder: Path) -> bool:
    """Returns whether all jobs have finished, which with --no-wait they may not have. `folder` gets their logs."""
    if cluster.kind == "slurm" and not shutil.which("sbatch"):
        raise InputError("--slurm needs sbatch, which is not on the PATH. Run this on your cluster's login node.")
    if not cluster.gpus and options.devices != "cpu":
        logger.warning("the jobs get no GPU. Add --slurm gpus_per_node=1, or --devices cpu if that is meant.")
    jobs, submitter = numbered(jobs), Submitter(cluster, options, folder)
    if cluster.kind == "local":
        _run_locally(_unfinished(jobs), submitter, options.jobs)
        return True
    while True:
        with clean_environment():
            queue = Queue(submitter)  # first, so that a job that ends meanwhile is either in it or done
        left = _unfinished(jobs)
        with clean_environment():
            queue.run(left, wait=not options.no_wait)
        if options.no_wait:
            return not left
        # The jobs of an earlier command are checked once more, since an input file may have changed after it.
        if not queue.taken_over:
            return True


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


def _run_locally(jobs: list[Job], submitter: Submitter, at_once: int) -> None:
    """submitit's executor for this machine knows no dependencies, so each job is submitted when it can start."""
    started: list[submitit.Job] = []
    logs = JobLogs()

    def run(job: Job) -> None:
        started.append(submitted := submitter.submit(job, {}))
        while not submitted.done():
            time.sleep(1)
            logs.show_news(submitted.paths.stdout)
        if failure := failure_of(job.name, submitted):
            raise InputError(failure)
        logger.info("%s%s: finished", job.position, job.name)

    def cancel() -> None:
        for submitted in started:
            submitted.cancel(check=False)

    run_in_order(jobs, run, at_once, cancel)
