"""--sweep: every system runs the same trials with the first seed, and the dev set alone chooses among them."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.evaluation.choosing.files import BEST_LOSS, LAST
from fairseq_syntax.evaluation.report.stored_report import read_report
from fairseq_syntax.experiment.checkpoints import read_training
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.inputs import scoring
from fairseq_syntax.experiment.models.base import Model
from fairseq_syntax.experiment.models.kinds import model_of
from fairseq_syntax.experiment.running.actions import Action, Command, Note, Write
from fairseq_syntax.experiment.running.showing import Link
from fairseq_syntax.experiment.running.steps import DONE, Job, Step, stamps_beside
from fairseq_syntax.experiment.settings.overrides import as_override
from fairseq_syntax.experiment.settings.trials import Trial
from fairseq_syntax.experiment.settings.wishes import SEARCH
from fairseq_syntax.experiment.stages.outputs import OutputFiles
from fairseq_syntax.experiment.stages.prepare import needs_of
from fairseq_syntax.experiment.systems.kinds import System

VERSION = 1
DIVERGED, TRIALS, SCORE = "diverged", "trials.json", "valid.json"  # files of a trial, the sweep and a trial's scoring


def sweep_jobs(experiment: Experiment) -> list[Job]:
    jobs = []
    for system in swept_systems(experiment):
        trials = [
            Job(
                _title(system, index),
                needs_of(system),
                partial(_trial_steps, experiment, system, index),
                experiment.world_size,
            )
            for index in range(len(experiment.trials[system.name]))
        ]
        choice = Job(
            choice_job(system), [job.name for job in trials], partial(_choice_steps, experiment, system), gpus=0
        )
        jobs += [*trials, choice]
    return jobs


def choice_job(system: System) -> str:
    return f"choose for {system.name}"


def swept_systems(experiment: Experiment) -> list[System]:
    return [system for system in experiment.systems if tuned_for(experiment, system) is system]


def tuned_for(experiment: Experiment, system: System) -> System | None:
    """The system whose sweep decides this one's settings: itself or, for a control, the one that it controls."""
    if len(experiment.trials[system.name]) == 1:
        return None
    return experiment.system(str(replace(system.parts, control=None))) or system


def results_of(experiment: Experiment, system: System) -> list[dict[str, Any]]:
    """For each trial that decided its settings: those settings, the dev score, and whether it was chosen."""
    tuned = tuned_for(experiment, system)
    step = _choice_step(experiment, tuned) if tuned else None
    return json.loads((step.folder / TRIALS).read_bytes()) if step and step.is_done() else []


def chosen_trial(experiment: Experiment, system: System) -> Trial:
    """Before the choice is made, as in a dry run, this is the first."""
    results = results_of(experiment, system)
    return experiment.trials[system.name][next((index for index, trial in enumerate(results) if trial["chosen"]), 0)]


def _title(system: System, index: int) -> str:
    return f"{system.name}, trial {index + 1}"


def _model(experiment: Experiment, system: System, index: int) -> Model:
    """It is the first seed's model with these settings, so the winner need not train that seed again."""
    model = model_of(experiment, system, experiment.options.seeds[0], experiment.trials[system.name][index])
    model.title = f"{_title(system, index)} ({' '.join(as_override(o.key, o.value) for o in model.trial.swept)})"
    model.link = model.link.with_name(f"trial{index + 1}")
    return model


def _has_diverged(model: Model) -> bool:
    return (model.folder / DIVERGED).exists()


def _trial_steps(experiment: Experiment, system: System, index: int) -> Iterator[Step]:
    model = _model(experiment, system, index)
    if not _has_diverged(model):
        yield replace(model.train_step(), if_diverged=model.folder / DIVERGED)
    if experiment.options.choose_by == "bleu" and not _has_diverged(model):
        yield from model.choice_steps()
        yield OutputFiles(model, "valid").step(is_shown=False)
        yield _scoring_step(model)


def _scoring_step(model: Model) -> Step:
    output = OutputFiles(model, "valid")
    values = scoring.Scoring(output.corpus).values_for_set("valid")
    values |= {"systems": {"trial": [output.file]}, "metrics": ["bleu"]}
    identity = model.experiment.identify(scoring.VERSION, scoring.compare_inputs(values))
    folder = identity.folder(link := output.folder / "score")
    command = Command(scoring.compare_command(values, {"json": folder / SCORE}), stdout=folder / "valid.txt")
    return Step(f"score {model.title}", identity, folder / DONE, [command], others=stamps_beside(link))


def _choice_steps(experiment: Experiment, system: System) -> Iterator[Step]:
    yield _choice_step(experiment, system)


def _choice_step(experiment: Experiment, system: System) -> Step:
    models = [_model(experiment, system, index) for index in range(len(experiment.trials[system.name]))]
    choose_by = experiment.options.choose_by
    # The file with each trial's score, or None for a trial that has diverged.
    evidence = [
        None if _has_diverged(m) else _scoring_step(m).folder / SCORE if choose_by == "bleu" else m.folder / BEST_LOSS
        for m in models
    ]
    inputs = {"--choose-by": choose_by, "--sweep": [model.title for model in models], "a trial's score": evidence}
    identity = experiment.identify(VERSION, inputs)
    folder = identity.folder(link := experiment.folder / system.name / "sweep")
    actions = _choose(models, evidence, choose_by == "bleu", folder / TRIALS)
    return Step(choice_job(system), identity, folder / DONE, actions, [Link(link, folder)], others=stamps_beside(link))


def _choose(models: list[Model], evidence: list[Path | None], by_bleu: bool, record: Path) -> Iterator[Action]:
    if not all(path.exists() for path in evidence if path):
        yield Note("The trial that is best on dev is chosen here. The commands below show the first in its place.")
        return
    scores = {index: (_bleu if by_bleu else _loss)(path) for index, path in enumerate(evidence) if path}
    finite = {index: score for index, score in scores.items() if math.isfinite(score)}
    if not finite:
        raise InputError(f"every trial of {models[0].system.name} has diverged. Sweep lower learning rates.")
    best = (max if by_bleu else min)(finite, key=finite.__getitem__)  # of equals, the first
    results = [
        {"settings": _as_trained(model), "dev": finite.get(index), "chosen": index == best}
        for index, model in enumerate(models)
    ]
    yield Write(record, json.dumps(results, indent=1) + "\n")
    yield Note(f"{models[best].title} is best, with a dev {'BLEU' if by_bleu else 'loss'} of {finite[best]:.2f}")


def _as_trained(model: Model) -> list[str]:
    """The swept settings with the values that the trial's checkpoint has, if it got as far as one."""
    training = read_training(model.folder / LAST)
    recorded = {key: value for key, value in training.settings.items() if key not in SEARCH} if training else {}
    found = {
        override.key: (override.value, recorded.get(override.key, override.value)) for override in model.trial.swept
    }
    return [as_override(key, asked if real == [asked] else real) for key, (asked, real) in found.items()]


def _bleu(report: Path) -> float:
    (score,) = read_report(report).scores.values()
    return score.mean


def _loss(checkpoint: Path) -> float:
    training = read_training(checkpoint)
    return math.nan if training is None or training.dev_loss is None else training.dev_loss
