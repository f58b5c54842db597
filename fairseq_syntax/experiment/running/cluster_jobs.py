"""One job's way through submitit: how it is submitted, what runs on the node, and how it has ended."""

import io
import logging
import os
import re
import time
from collections.abc import Iterable
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

from fairseq_syntax.common.errors import InputError, message_for
from fairseq_syntax.common.storage import fingerprint_values, locked_when_free
from fairseq_syntax.experiment.options import ExperimentOptions
from fairseq_syntax.experiment.running.cluster_settings import NUMBERS, Cluster
from fairseq_syntax.experiment.running.cluster_slurm import Refusal
from fairseq_syntax.experiment.running.local import MachineShare
from fairseq_syntax.experiment.running.runner import Runner
from fairseq_syntax.experiment.running.steps import Job

logger = logging.getLogger(__name__)

TIME_LIMITS = 50  # how often a job goes on after its time is up
RESULT_SECONDS = 20
# Given these, as by a site's module for torch, fairseq takes itself for one of torchrun's workers and starts no others.
TORCHRUN_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK")
# submitit writes these two for a job, and names them after it once it is accepted.
UNNAMED_FILE = re.compile(r"[0-9a-f]{32}\.pkl|\.submission_file_[0-9a-f]{32}\.sh")


class ResumingJob(submitit.helpers.Checkpointable):
    """submitit calls it again after pre-emption or a time limit, and its steps go on from what they have saved."""

    def __call__(self, job: Job, environment: dict[str, str], needs: dict[str, submitit.Job]) -> None:
        logging.basicConfig(format="%(asctime)s | %(message)s", level=logging.INFO, force=True)
        await_results(needs.values())
        for name, submitted in needs.items():  # Slurm ignores a dependency on a job that it has forgotten
            if failure_of(name, submitted):
                raise InputError(f"{job.name} could not start, since {name} has failed.")
        for variable in TORCHRUN_VARIABLES:
            os.environ.pop(variable, None)
        Runner().run_job(job, environment)


def await_results(ended: Iterable[submitit.Job]) -> None:
    """A shared file system shows a new file late, and sooner if its folder is listed. A killed job has no result."""
    deadline = time.monotonic() + RESULT_SECONDS
    for result in (submitted.paths.result_pickle for submitted in ended):
        while result not in result.parent.iterdir() and time.monotonic() < deadline:
            time.sleep(1)


def failure_of(name: str, submitted: submitit.Job) -> str | None:
    """The message for a job that has ended, unless it has succeeded."""
    if not submitted.paths.result_pickle.exists():
        cause = f"{name} was cancelled or killed."
    elif error := submitted.exception():
        cause = (message_for(error) or f"{name} failed or was cancelled.").removeprefix("error: ")
    else:
        return None
    return f"{cause} (The job's log is {submitted.paths.stdout})"


class Submitter:
    def __init__(self, cluster: Cluster, options: ExperimentOptions, folder: Path) -> None:
        self.cluster, self.options = cluster, options
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = _without_percent(folder.absolute())

    def submit(self, job: Job, needs: dict[str, submitit.Job]) -> submitit.Job:
        """The job starts when `needs` have succeeded. Raises a `Refusal` if Slurm does not take it."""
        settings = self.cluster.settings_for(job)
        numbers = {name: int(settings.pop(name)) for name in NUMBERS if name in settings}
        executor = submitit.AutoExecutor(self.folder, self.cluster.kind, slurm_max_num_timeout=TIME_LIMITS)
        executor.update_parameters(stderr_to_stdout=True, **{name: n for name, n in numbers.items() if n})
        cores = numbers["cpus_per_task"]
        slot = MachineShare([] if self.options.devices == "cpu" else None, threads=self.options.threads or cores)
        if self.cluster.kind == "slurm":
            executor.update_parameters(**self._slurm_parameters(job, needs, settings, cores))
            submitted = self._sbatch(executor, job, slot.environment, needs)
        else:
            executor.update_parameters(gpus_per_node=min(job.gpus, self.cluster.gpus))
            submitted = executor.submit(ResumingJob(), job, slot.environment, needs)
        logger.info("%s: submitted as job %s, with the log %s", job.name, submitted.job_id, submitted.paths.stdout)
        return submitted

    def _slurm_parameters(
        self, job: Job, needs: dict[str, submitit.Job], settings: dict[str, str], cores: int
    ) -> dict[str, Any]:
        # With `singleton`, a job waits for its namesake from another command, without holding a node meanwhile.
        after = ["singleton", *(f"afterok:{submitted.job_id}" for submitted in needs.values())]
        ours = {"ntasks": 1, "dependency": ",".join(after), "kill_on_invalid_dep": "yes", "requeue": True}
        return {
            "name": f"{re.sub(r'[^A-Za-z0-9_]+', '-', job.name)}@{fingerprint_values([str(self.folder)])[:6]}",
            "slurm_setup": [settings.pop("setup")] if "setup" in settings else None,
            "slurm_additional_parameters": ours | settings,
            # srun would fill a whole node with copies of the job, and some versions do not inherit its cores.
            "slurm_srun_args": ["--ntasks=1", "--export=ALL", *([f"--cpus-per-task={cores}"] if cores else [])],
        }

    def _sbatch(self, executor: submitit.AutoExecutor, *arguments: Any) -> submitit.Job:
        """A refusal prints nothing and leaves no file, since a full queue refuses again and again."""
        with locked_when_free(self.folder / ".lock", "waiting for another run to submit a job", lambda: None):
            try:
                with redirect_stderr(io.StringIO()):
                    return executor.submit(ResumingJob(), *arguments)
            except (FailedJobError, FailedSubmissionError) as error:
                for path in self.folder.iterdir():
                    if UNNAMED_FILE.fullmatch(path.name) and not path.is_symlink():
                        path.unlink()
                raise Refusal(" ".join(str(error).replace("sbatch: error:", "").split())) from None


def _without_percent(folder: Path) -> Path:
    """The folder, or a link to it. Slurm and submitit expand %j and the like, and submitit has no escape for it."""
    if "%" not in str(folder):
        return folder
    parent = next(parent for parent in folder.parents if "%" not in str(parent))  # the nodes see it too
    link = parent / f".fairseq-syntax-jobs-{fingerprint_values([str(folder)])}"
    try:
        link.symlink_to(folder.relative_to(parent))
    except FileExistsError:
        pass
    except OSError as error:
        raise InputError(
            f"--slurm needs a link to {folder} that has no % in its path, and cannot make one in {parent} "
            f"({error.strerror}). Give another --work."
        ) from None
    return link
