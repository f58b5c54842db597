"""From an experiment's options to its jobs, and from those to the report."""

import argparse
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from fairseq import utils

from fairseq_syntax.errors import InputError
from fairseq_syntax.experiment.base_model import read_base
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.keys import fingerprint
from fairseq_syntax.experiment.options import STAGES, ExperimentOptions, completed
from fairseq_syntax.experiment.overrides import add_trials
from fairseq_syntax.experiment.running.cluster import run_on_cluster
from fairseq_syntax.experiment.running.cluster_settings import cluster_of
from fairseq_syntax.experiment.running.local import run_here, slots_of
from fairseq_syntax.experiment.running.runner import Runner
from fairseq_syntax.experiment.running.script import as_script
from fairseq_syntax.experiment.running.steps import Job
from fairseq_syntax.experiment.stages.data import data_jobs
from fairseq_syntax.experiment.stages.generate import generate_jobs
from fairseq_syntax.experiment.stages.parsers import check_parsers, parser_jobs
from fairseq_syntax.experiment.stages.prepare import prepare_jobs
from fairseq_syntax.experiment.stages.report import SUMMARY, report_folder, report_jobs, report_lock
from fairseq_syntax.experiment.stages.train import train_jobs
from fairseq_syntax.experiment.systems import GRAFTED, choose_systems
from fairseq_syntax.forest_to_string.programs import check_installed
from fairseq_syntax.text.word_alignment import import_aligner

logger = logging.getLogger(__name__)

JOBS_OF = dict(zip(STAGES, (data_jobs, parser_jobs, prepare_jobs, train_jobs, generate_jobs, report_jobs), strict=True))
SHARDS_ON_A_CLUSTER = 4


def run_experiment(options: ExperimentOptions) -> None:
    experiment = plan(options)
    options = experiment.options
    jobs = [job for stage in STAGES[: STAGES.index(options.until) + 1] for job in JOBS_OF[stage](experiment)]
    slots = slots_of(options)
    if options.dry_run:
        print(*as_script(jobs, slots[0].environment), sep="\n")
        return
    report = jobs[-1] if options.until == STAGES[-1] else None
    with _stopping_on_sigterm():
        if options.slurm is not None:
            if not run_on_cluster(jobs, cluster_of(options), options, experiment.folder / "jobs"):
                logger.info("When the jobs have ended, repeat the command to see the report.")
                return
        else:
            run_here([job for job in jobs if job is not report], slots)
        if report:
            _print_report(experiment, report, slots[0].environment)


def plan(options: ExperimentOptions) -> Experiment:
    """Whatever can be found wrong before any work is found here."""
    options = completed(options)
    if options.data and not options.data.is_dir():
        raise InputError(f"{options.data}: no such folder. Check --data.")
    utils.import_user_module(argparse.Namespace(user_dir=options.user_dir))
    base = read_base(options.base_model, options) if options.base_model else None
    options.backbone = base.backbone if base else options.backbone or "lstm"
    # Another name than the base's own, whose links would otherwise lead to the new models.
    options.name = options.name or options.backbone + "-continued" * bool(base)
    systems = choose_systems(options)
    add_trials(systems, options)
    if not options.dry_run and any(system.arch is None for system in systems):
        check_installed()
    if not options.dry_run and any(system.method == GRAFTED for system in systems):
        import_aligner()

    cluster = cluster_of(options) if options.slurm is not None else None
    slot = slots_of(options)[0]
    world_size = max(cluster.gpus if cluster else len(slot.gpus or ()), 1)
    threads = options.threads or (cluster.cores if cluster else slot.threads or torch.get_num_threads())
    if options.batch_size % world_size:
        raise InputError(
            f"{options.batch_size} sentences do not divide among {world_size} devices. Give a --batch-size that does."
        )
    shards = options.shards or (SHARDS_ON_A_CLUSTER if cluster else 1)
    content = fingerprint(options.data) if options.data else ""
    experiment = Experiment(options, systems, base, content, world_size, threads, shards)
    if options.until != STAGES[0]:
        check_parsers(experiment)
    return experiment


def _print_report(experiment: Experiment, report: Job, environment: dict[str, str]) -> None:
    """Under the report's lock, so that the table is this run's even if another has written the folder since."""
    runner, folder = Runner(), report_folder(experiment)
    with runner.locked(report_lock(experiment), report.name):
        runner.run_job(replace(report, lock=None), environment)
        print((folder / SUMMARY).read_text(encoding="utf-8"), end="")
    logger.info("The full reports are in %s", folder)


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """SIGTERM ends the experiment as Ctrl-C does, so that it can stop its commands and cancel its jobs."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
