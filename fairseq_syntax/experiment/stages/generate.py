"""The generate stage: every model and ensemble decodes the dev set and the test sets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.running.steps import Job, Step
from fairseq_syntax.experiment.stages.models import Model
from fairseq_syntax.experiment.stages.outputs import Ensemble, Output
from fairseq_syntax.experiment.stages.sweep import choice_job, tuned_for
from fairseq_syntax.experiment.stages.train import final_model, train_job
from fairseq_syntax.experiment.systems import HYBRID, System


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

    def model(self, experiment: Experiment) -> Model | Ensemble:
        models = [final_model(experiment, system, seed) for system, seed in self.members]
        return Ensemble(experiment, self.name, models) if self.is_ensemble else models[0]

    def has_reliance(self, experiment: Experiment) -> bool:
        system = self.members[0][0]
        reads_syntax = system.model_reads_layers and not system.is_control
        return experiment.options.reliance and reads_syntax and not self.is_ensemble


def entries_of(experiment: Experiment) -> list[Entry]:
    options, seeds = experiment.options, experiment.options.seed_list
    by_name = {system.name: system for system in experiment.systems}
    entries = [Entry(system.name, [(system, seed)]) for system in experiment.systems for seed in seeds]
    if options.studying("ensembles"):
        chosen = [by_name[name] for name in dict.fromkeys(options.methods.split(","))]
        entries += [Entry(f"{s.name}-x3", [(s, seed) for seed in seeds[:3]]) for s in chosen if s.arch]
    if options.studying("hybrid"):
        entries.append(Entry("hybrid", [(by_name[name], seeds[0]) for name in HYBRID]))
    return entries


def generate_jobs(experiment: Experiment) -> list[Job]:
    # No test set is decoded until every choice has been made.
    choices = [choice_job(system) for system in experiment.systems if tuned_for(experiment, system) is system]
    jobs = []
    for entry in entries_of(experiment):
        needs = [*(train_job(system, seed) for system, seed in entry.members), *choices]
        gpus = 1 if entry.members[0][0].arch else 0
        jobs.append(Job(entry.job, needs, partial(_steps, experiment, entry), gpus))
    return jobs


def _steps(experiment: Experiment, entry: Entry) -> Iterator[Step]:
    model = entry.model(experiment)
    for name in model.bin.corpus.decoded_sets:
        output = Output(model, name)
        yield output.step()
        if entry.has_reliance(experiment):
            yield output.control_step()
