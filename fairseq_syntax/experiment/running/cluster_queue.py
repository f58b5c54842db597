"""Keeps as many of an experiment's jobs in Slurm's queue as the site allows, and follows them to their end."""

import logging
import time
from dataclasses import replace

import submitit

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.storage import append, fingerprint_values
from fairseq_syntax.experiment.running.cluster_jobs import Submitter, await_results, failure_of
from fairseq_syntax.experiment.running.cluster_logs import JobLogs
from fairseq_syntax.experiment.running.cluster_slurm import Refusal, Slurm
from fairseq_syntax.experiment.running.steps import Job

logger = logging.getLogger(__name__)

# Others' jobs are not shown to us, so a group's limit of zero looks like a full queue.
WHILE_FULL = (
    "Other jobs fill the queue, or the limit is zero. If no room comes free, give another --slurm account=NAME."
)
WARNING_SECONDS = 600


class Queue:
    def __init__(self, submitter: Submitter) -> None:
        self.submitter = submitter
        self.slurm = Slurm(submitter.cluster.settings.get("clusters"))
        # Each submitted job gets a line here, by which the same command finds it again.
        command = fingerprint_values([repr(replace(submitter.options, no_wait=False))])
        self.record = submitter.folder / f"submitted-{command}.tsv"
        self.earlier = self._still_queued_from_earlier()
        self.taken_over: set[str] = set()
        self.held_back: list[Job] = []  # each after those that it needs
        self.queued: list[Job] = []  # likewise
        self.submitted: dict[str, submitit.Job] = {}  # by name, as are the failures
        self.failures: dict[str, str] = {}
        self.logs = JobLogs()
        self.last_refusal = ""
        self.next_warning = 0.0

    def run(self, jobs: list[Job], wait: bool) -> None:
        self._take_over(jobs)
        try:
            self._submit_what_fits()
            while wait and (self.queued or self.held_back):
                self.slurm.pause()
                for job in self.queued:
                    self.logs.show_news(self.submitted[job.name].paths.stdout)
                self._collect_ended()
                self._submit_what_fits()
        except (KeyboardInterrupt, SystemExit):  # Ctrl-C or SIGTERM. After anything else, the jobs go on.
            ours = [job.name for job in reversed(self.queued) if job.name not in self.taken_over]
            self.slurm.cancel([self.submitted[name].job_id for name in ours])
            raise
        if self.failures:
            raise InputError(f"{next(iter(self.failures.values()))} Repeat the command to go on from there.")
        if self.held_back and not self.queued:
            raise InputError(f"Slurm has taken no job: {self.last_refusal}. {WHILE_FULL}")
        if self.held_back:
            names = "; ".join(job.name for job in self.held_back)
            logger.warning("Repeat the command to submit the jobs that are left (%d): %s", len(self.held_back), names)

    def _still_queued_from_earlier(self) -> dict[str, str]:
        """The ids of the jobs that this command submitted before and Slurm still has, by their names."""
        lines = self.record.read_text(encoding="utf-8").splitlines() if self.record.exists() else []
        ids = {name: number for name, _, number in (line.partition("\t") for line in lines) if number.isdecimal()}
        queued = self.slurm.still_queued(ids.values())
        return {name: number for name, number in ids.items() if number in queued}

    def _take_over(self, jobs: list[Job]) -> None:
        """A queued job is of no use if one that it needs must run again, since it waits for the failed attempt."""
        for job in jobs:
            if job.name in self.earlier and self.taken_over.issuperset(job.needs):
                logger.info("%s: queued already as job %s", job.name, self.earlier[job.name])
                self.submitted[job.name] = submitit.SlurmJob(self.submitter.folder, self.earlier[job.name])
                self.taken_over.add(job.name)
                self.queued.append(job)
            else:
                self.held_back.append(job)

    def _submit_what_fits(self) -> None:
        while self.held_back:
            job = self.held_back[0]
            if not (self._drop_if_orphan(job) or self._submit(job)):
                return
            del self.held_back[0]

    def _submit(self, job: Job) -> bool:
        """Returns False if Slurm may take the job later."""
        needs = self._queued_needs(job)
        can_make_room = bool(self.queued) or self.slurm.user_has_jobs()  # if not, the user's limit is zero
        try:
            submitted = self.submitter.submit(job, needs)
        except Refusal as refusal:
            is_full = refusal.is_shared_limit or (refusal.is_users_limit and can_make_room)
            if not (is_full or (needs and refusal.is_about_dependency)):  # a job that it needs has just ended
                others = " The jobs that it has accepted go on." if self.queued else ""
                raise InputError(f"Slurm refuses {job.name}: {refusal}. Check --slurm.{others}") from None
            if str(refusal) != self.last_refusal:
                logger.info("Slurm takes no more jobs for now: %s", refusal)
            if not self.queued and time.monotonic() >= self.next_warning:
                logger.warning("none of this experiment's jobs is queued. %s", WHILE_FULL)
                self.next_warning = time.monotonic() + WARNING_SECONDS
            self.last_refusal = str(refusal)
            return False
        self.submitted[job.name] = submitted
        self.queued.append(job)
        append(self.record, f"{job.name}\t{submitted.job_id}\n".encode())
        return True

    def _collect_ended(self) -> None:
        ids = self.slurm.still_queued([self.submitted[job.name].job_id for job in self.queued])
        ended = [job for job in self.queued if self.submitted[job.name].job_id not in ids]
        await_results(self.submitted[job.name] for job in ended)
        for job in ended:
            if self._queued_needs(job):  # one that has failed can linger, and its error is the one to show first
                continue
            self.queued.remove(job)
            if self._drop_if_orphan(job):
                continue
            if failure := failure_of(job.name, self.submitted[job.name]):
                self._fail(job, failure)
            else:
                logger.info("%s%s: finished", job.position, job.name)

    def _queued_needs(self, job: Job) -> dict[str, submitit.Job]:
        return {other.name: self.submitted[other.name] for other in self.queued if other.name in job.needs}

    def _drop_if_orphan(self, job: Job) -> bool:
        if any(name in self.failures for name in job.needs):
            self._fail(job, f"{job.name} could not start, since a job that it needs has failed.")
        return job.name in self.failures

    def _fail(self, job: Job, message: str) -> None:
        logger.error("%s", message)
        self.failures[job.name] = message
