"""From an experiment's options to its jobs, and from those to the report."""

import argparse
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from fairseq import utils

from fairseq_syntax.corpus.known import CORPORA
from fairseq_syntax.corpus.options import PreprocessOptions
from fairseq_syntax.corpus.text.word_alignment import import_aligner
from fairseq_syntax.corpus.treatment import choose_treatment
from fairseq_syntax.experiment.base_model import read_base
from fairseq_syntax.experiment.completion import completed
from fairseq_syntax.experiment.contents import Contents
from fairseq_syntax.experiment.corpus_values import corpus_values
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.forest_to_string.programs import check_installed
from fairseq_syntax.experiment.inputs.corpus import CorpusFiles
from fairseq_syntax.experiment.inputs.parsers import parser_jobs
from fairseq_syntax.experiment.options import STAGES, ExperimentOptions
from fairseq_syntax.experiment.running.cluster import run_on_cluster
from fairseq_syntax.experiment.running.cluster_settings import cluster_of
from fairseq_syntax.experiment.running.local import run_here, slots_of
from fairseq_syntax.experiment.running.script import as_script
from fairseq_syntax.experiment.running.steps import Job
from fairseq_syntax.experiment.running.tensorboard import announce_tensorboard
from fairseq_syntax.experiment.settings.schedule import ASSUMED_PAIRS, UPDATES
from fairseq_syntax.experiment.settings.trials import trials_of
from fairseq_syntax.experiment.stages.data import data_jobs
from fairseq_syntax.experiment.stages.generate import generate_jobs
from fairseq_syntax.experiment.stages.prepare import prepare_jobs
from fairseq_syntax.experiment.stages.report import report_folder, report_jobs, summary_of
from fairseq_syntax.experiment.stages.train import train_jobs
from fairseq_syntax.experiment.systems.choice import choose_systems
from fairseq_syntax.experiment.systems.kinds import GraftedSystem, StatisticalSystem
from fairseq_syntax_compat.plugin import PLUGIN

logger = logging.getLogger(__name__)

JOBS_OF = dict(zip(STAGES, (data_jobs, parser_jobs, prepare_jobs, train_jobs, generate_jobs, report_jobs), strict=True))
SHARDS_ON_A_CLUSTER = 4


def run_experiment(options: ExperimentOptions) -> None:
    experiment = plan(options)
    if not options.size and _finds_a_gpu(options):
        logger.info("There is a GPU, so consider --size strong. The default size, small, is made for a CPU.")
    options, jobs = experiment.options, jobs_of(experiment)
    slots = slots_of(options)
    if options.dry_run:
        _warn_of_assumed_size(experiment)
        print(*as_script(jobs, slots[0].environment), sep="\n")
        return
    announce_tensorboard(experiment)
    with _stopping_on_sigterm():
        if options.slurm is None:
            run_here(jobs, slots)
        elif not run_on_cluster(jobs, cluster_of(options), options, experiment.folder / "jobs"):
            logger.info("When the jobs have ended, repeat the command to see the report.")
            return
    if options.until == STAGES[-1]:
        print(summary_of(experiment), end="")
        logger.info("The full reports are in %s", report_folder(experiment))


def plan(options: ExperimentOptions) -> Experiment:
    options = completed(options)
    utils.import_user_module(argparse.Namespace(user_dir=str(options.user_dir or PLUGIN)))
    base = read_base(options.base_model, options) if options.base_model else None
    options.backbone = base.backbone if base else options.backbone or "lstm"
    # Another name than the base's own, whose links would otherwise lead to the new models.
    options.name = options.name or options.backbone + "-continued" * bool(base)

    asked = PreprocessOptions(options.corpus, Path(), **corpus_values(options, base))
    treatment = choose_treatment(CORPORA[options.corpus], asked)

    cluster = cluster_of(options) if options.slurm is not None else None
    slot = slots_of(options)[0]
    world_size = max(cluster.gpus if cluster else len(slot.gpus or ()), 1)
    threads = options.threads or (cluster.cores if cluster else slot.threads or torch.get_num_threads())
    shards = options.shards or (SHARDS_ON_A_CLUSTER if cluster else 1)

    systems = choose_systems(options)
    trials = trials_of(systems, options, base, world_size)
    if not options.dry_run and any(isinstance(system, StatisticalSystem) for system in systems):
        check_installed()
    if not options.dry_run and any(isinstance(system, GraftedSystem) for system in systems):
        import_aligner()
    contents = Contents(options.work, options.user_dir, may_write=not options.dry_run)
    return Experiment(options, systems, trials, base, treatment, contents, world_size, threads, shards)


def jobs_of(experiment: Experiment) -> list[Job]:
    stages = STAGES[: STAGES.index(experiment.options.until) + 1]
    jobs = [job for stage in stages for job in JOBS_OF[stage](experiment)]
    # Working out every step once finds what is wrong before any work, and notes the user's files as they are now.
    for job in jobs:
        list(job.steps())
    return jobs


def _finds_a_gpu(options: ExperimentOptions) -> bool:
    if options.slurm is not None:
        return cluster_of(options).gpus > 0
    return options.devices != "cpu" and torch.cuda.device_count() > 0


def _warn_of_assumed_size(experiment: Experiment) -> None:
    schedules = [trial.schedule for trials in experiment.trials.values() for trial in trials if trial.schedule]
    if any(UPDATES in schedule.open_keys for schedule in schedules) and not CorpusFiles(experiment).is_made:
        logger.warning(
            "the number of updates follows the corpus, which is not made yet, so this script assumes %s pairs. "
            "For the real number, run the experiment with --until data first.",
            f"{ASSUMED_PAIRS:,}",
        )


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
