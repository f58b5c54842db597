"""The train stage: any sweep, and then every system with every seed, and the choice of its checkpoint."""

from collections.abc import Iterator
from functools import partial

from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.models.base import Model
from fairseq_syntax.experiment.models.kinds import model_of
from fairseq_syntax.experiment.running.steps import Job, Step
from fairseq_syntax.experiment.stages.prepare import needs_of
from fairseq_syntax.experiment.stages.sweep import choice_job, chosen_trial, sweep_jobs, tuned_for
from fairseq_syntax.experiment.systems.kinds import NeuralSystem, System


def train_jobs(experiment: Experiment) -> list[Job]:
    jobs = sweep_jobs(experiment)
    for seed in experiment.options.seeds:  # seed by seed, so that an unfinished run has a whole comparison early
        for system in (system for system in experiment.systems if seed in experiment.seeds_of(system)):
            tuned = tuned_for(experiment, system)
            needs = needs_of(system) + ([choice_job(tuned)] if tuned else [])
            gpus = experiment.world_size if isinstance(system, NeuralSystem) else 0
            jobs.append(Job(train_job(system, seed), needs, partial(_steps, experiment, system, seed), gpus))
    return jobs


def train_job(system: System, seed: int) -> str:
    return f"train {system.name}, seed {seed}"


def final_model(experiment: Experiment, system: System, seed: int) -> Model:
    return model_of(experiment, system, seed, chosen_trial(experiment, system))


def _steps(experiment: Experiment, system: System, seed: int) -> Iterator[Step]:
    model = final_model(experiment, system, seed)
    yield model.train_step()
    yield from model.choice_steps()
