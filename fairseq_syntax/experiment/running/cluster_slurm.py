"""Slurm's own programs: the environment that they run in, and what their answers mean."""

import itertools
import logging
import os
import re
import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import submitit

from fairseq_syntax.common.errors import InputError

logger = logging.getLogger(__name__)

POLL_SECONDS = 10
BUSY = re.compile("timed out|Unable to contact|temporarily|try again|Zero Bytes")  # such a controller answers later
ATTEMPTS = 3  # of squeue after any other error
# These say how to reach and signal the cluster, and nothing about a job that we may be running in.
SITE_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SUBMITIT_PREEMPT_SIGNAL")


@contextmanager
def clean_environment() -> Iterator[None]:
    """Without what a new job would inherit from the one around us, and what overrides or filters Slurm's programs."""
    site = {name: os.environ[name] for name in SITE_VARIABLES if name in os.environ}
    filters = [name for name in os.environ if name.startswith(("SQUEUE_", "SCANCEL_"))]
    with submitit.helpers.clean_env([*filters, "CUDA_VISIBLE_DEVICES"]):
        os.environ.update(site)
        yield


class Refusal(Exception):
    """sbatch has not taken a job. The message is its own."""

    @property
    def is_users_limit(self) -> bool:
        """Such as QOSMaxSubmitJobPerUserLimit and AssocMaxSubmitJobLimit."""
        return bool(re.search(r"MaxSubmitJob\w*Limit", str(self))) and not self.is_shared_limit

    @property
    def is_shared_limit(self) -> bool:
        """That of a group, an account or the whole cluster, which others' jobs count towards."""
        return bool(re.search(r"GrpSubmitJob|MaxSubmitJobs?PerAc|temporarily (unavailable|unable)", str(self)))

    @property
    def is_about_dependency(self) -> bool:
        return "Job dependency problem" in str(self)


class Slurm:
    def __init__(self, clusters: str | None) -> None:
        """`clusters` is sbatch's option of that name, if the jobs go to another cluster than this machine's."""
        self.flags = [f"--clusters={clusters}"] if clusters else []

    def still_queued(self, ids: Collection[str]) -> set[str]:
        """Those that wait or run. Asking by id also finds the jobs in hidden partitions."""
        return self._squeue(f"--jobs={','.join(ids)}") & set(ids) if ids else set()

    def user_has_jobs(self) -> bool:
        return bool(self._squeue("--me", "--all"))

    def cancel(self, ids: Collection[str]) -> None:
        if ids:
            subprocess.run(["scancel", *self.flags, *ids], check=False)

    def pause(self) -> None:
        time.sleep(POLL_SECONDS)

    def _squeue(self, *flags: str) -> set[str]:
        # submitit asks sacct instead, which not every cluster has, and takes a pre-empted job's error for its end.
        command = ["squeue", *self.flags, *flags, "--noheader", "--format=%i"]
        attempts = itertools.count(1)
        while (answer := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            if "Invalid job id" in answer.stderr:  # it has forgotten the only job that we ask for
                return set()
            if not BUSY.search(answer.stderr) and next(attempts) == ATTEMPTS:
                problem = " ".join(answer.stderr.split())
                raise InputError(f"squeue fails: {problem.rstrip('.')}. Check --slurm. Any queued jobs go on.")
            logger.warning("%s", answer.stderr.strip())
            self.pause()
        return set(re.findall(r"^\s*([0-9]+)", answer.stdout, re.MULTILINE))
