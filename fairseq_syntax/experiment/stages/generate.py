"""The generate stage: every model and ensemble decodes the dev set and the test sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.models.base import Translating
from fairseq_syntax.experiment.models.ensemble import Ensemble
from fairseq_syntax.experiment.models.neural import NeuralModel
from fairseq_syntax.experiment.running.steps import Job, Step
from fairseq_syntax.experiment.stages.outputs import ControlOutput, OutputFiles
from fairseq_syntax.experiment.stages.sweep import choice_job, swept_systems
from fairseq_syntax.experiment.stages.train import final_model, train_job
from fairseq_syntax.experiment.systems.choice import HYBRID
from fairseq_syntax.experiment.systems.kinds import NeuralSystem, System


@dataclass
class Entry:
    """One seed of a line of the report: a model, or an ensemble of several."""

    name: str
    members: list[tuple[System, int]]  # each with its seed

    @property
    def is_ensemble(self) -> bool:
        return len(self.members) > 1

    @property
    def job(self) -> str:
        return f"generate with {self.name}, seed {self.members[0][1]}"

    def model(self, experiment: Experiment) -> Translating:
        models = [final_model(experiment, system, seed) for system, seed in self.members]
        return Ensemble(experiment, self.name, cast(list[NeuralModel], models)) if self.is_ensemble else models[0]


def entries_of(experiment: Experiment) -> list[Entry]:
    options, seeds = experiment.options, experiment.options.seeds
    by_name = {system.name: system for system in experiment.systems}
    entries = [
        Entry(system.name, [(system, seed)]) for system in experiment.systems for seed in experiment.seeds_of(system)
    ]
    if "ensembles" in options.studies:
        chosen = [by_name[name] for name in options.methods if isinstance(by_name[name], NeuralSystem)]
        chosen = [system for system in chosen if len(experiment.seeds_of(system)) > 1]
        entries += [Entry(f"{system.name}-x3", [(system, seed) for seed in seeds[:3]]) for system in chosen]
    if "hybrid" in options.studies:
        entries.append(Entry("hybrid", [(by_name[name], seeds[0]) for name in HYBRID]))
    return entries


def generate_jobs(experiment: Experiment) -> list[Job]:
    choices = [choice_job(system) for system in swept_systems(experiment)]  # no test set is decoded before them all
    jobs = []
    for entry in entries_of(experiment):
        needs = [*(train_job(system, seed) for system, seed in entry.members), *choices]
        gpus = 1 if isinstance(entry.members[0][0], NeuralSystem) else 0
        jobs.append(Job(entry.job, needs, partial(_steps, experiment, entry), gpus))
    return jobs


def control_output(model: Translating, name: str) -> ControlOutput | None:
    """With --reliance, a single model that reads real syntax also decodes without it."""
    if not (isinstance(model, NeuralModel) and model.experiment.options.reliance):
        return None
    system = model.system
    return ControlOutput(model, name) if model.reads_layers and system.inputs and not system.parts.control else None


def _steps(experiment: Experiment, entry: Entry) -> Iterator[Step]:
    model = entry.model(experiment)
    if entry.is_ensemble:
        yield from model.choice_steps()
    for name in model.bin.corpus.decoded_sets:
        yield OutputFiles(model, name).step()
        if control := control_output(model, name):
            yield control.step()
