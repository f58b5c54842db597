"""--sweep: every system runs the same trials with the first seed, and the dev set alone chooses among them."""

import json
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_syntax.errors import InputError
from fairseq_syntax.experiment.checkpoints import dev_loss
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.keys import key, versioned
from fairseq_syntax.experiment.running.actions import Action, Command, Link, Note, Write
from fairseq_syntax.experiment.running.steps import Job, Step
from fairseq_syntax.experiment.stages.models import Model, needs_of
from fairseq_syntax.experiment.stages.outputs import Output
from fairseq_syntax.experiment.stages.scoring import scoring_flags, test_set_flags
from fairseq_syntax.experiment.systems import System, Trial

DIVERGED, TRIALS = "diverged", "trials.json"  # files in a trial's folder, and in the sweep's


def sweep_jobs(experiment: Experiment) -> list[Job]:
    jobs = []
    for system in (system for system in experiment.systems if tuned_for(experiment, system) is system):
        trials = [
            Job(
                _title(system, index),
                needs_of(system),
                partial(_trial_steps, experiment, system, index),
                experiment.world_size,
            )
            for index in range(len(system.trials))
        ]
        choice = Job(
            choice_job(system), [job.name for job in trials], partial(_choice_steps, experiment, system), gpus=0
        )
        jobs += [*trials, choice]
    return jobs


def choice_job(system: System) -> str:
    return f"choose for {system.name}"


def tuned_for(experiment: Experiment, system: System) -> System | None:
    """The system whose sweep decides this one's settings: itself or, for a control, the one that it controls."""
    if len(system.trials) == 1:
        return None
    if not system.is_control:
        return system
    controlled = [experiment.system(system.name.rpartition("-")[0])]
    controlled += [other for other in experiment.systems if other.control == system.name]
    return next(filter(None, controlled), system)


def results_of(experiment: Experiment, system: System) -> list[dict[str, Any]]:
    """For each trial that decided its settings: those settings, the dev score, and whether it was chosen."""
    tuned = tuned_for(experiment, system)
    step = _choice_step(experiment, tuned) if tuned else None
    return json.loads((step.folder / TRIALS).read_bytes()) if step and step.is_done() else []


def chosen_trial(experiment: Experiment, system: System) -> Trial:
    """Before the choice is made, as in a dry run, this is the first."""
    results = results_of(experiment, system)
    return system.trials[next((index for index, result in enumerate(results) if result["chosen"]), 0)]


def _title(system: System, index: int) -> str:
    return f"{system.name}, trial {index + 1}"


def _model(experiment: Experiment, system: System, index: int) -> Model:
    """It lies among the seeds' folders, so the winner need not train its first seed again."""
    model = Model(experiment, system, experiment.options.seed_list[0], system.trials[index])
    model.title = f"{_title(system, index)} ({' '.join(model.trial.swept)})"
    model.link = model.link.with_name(f"trial{index + 1}")
    return model


def _trial_steps(experiment: Experiment, system: System, index: int) -> Iterator[Step]:
    model = _model(experiment, system, index)
    if not (model.folder / DIVERGED).exists():
        training = model.train_step()
        training.if_diverged = model.folder / DIVERGED
        yield training
    if experiment.options.choose_by == "bleu" and not (model.folder / DIVERGED).exists():
        yield Output(model, "valid").step(is_linked=False)
        yield _scoring_step(model)


def _scoring_step(model: Model) -> Step:
    output = Output(model, "valid")
    corpus, flags = output.corpus, scoring_flags(output.corpus)
    folder = versioned(output.folder / "score", key(*flags, corpus.fingerprint(*corpus.references("valid"))))
    words = ["fairseq-syntax", "compare", *test_set_flags(corpus, "valid"), *flags, "--metrics", "bleu"]
    command = Command([*words, "--json", folder / "valid.json", f"trial={output.file}"], stdout=folder / "valid.txt")
    return Step(f"score {model.title}", folder / "done", [command])


def _choice_steps(experiment: Experiment, system: System) -> Iterator[Step]:
    yield _choice_step(experiment, system)


def _choice_step(experiment: Experiment, system: System) -> Step:
    models = [_model(experiment, system, index) for index in range(len(system.trials))]
    by_bleu = experiment.options.choose_by == "bleu"
    evidence = [_scoring_step(model).folder / "valid.json" if by_bleu else model.checkpoints[0] for model in models]
    link = experiment.folder / system.name / "sweep"
    folder = versioned(link, key(*(path.relative_to(experiment.folder) for path in evidence)))
    actions = _choose(system, models, evidence, by_bleu, folder / TRIALS)
    return Step(choice_job(system), folder / "done", actions, links=[Link(link, folder)])


def _choose(system: System, models: list[Model], evidence: list[Path], by_bleu: bool, record: Path) -> Iterator[Action]:
    diverged = [(model.folder / DIVERGED).exists() for model in models]
    if not all(path.exists() or failed for path, failed in zip(evidence, diverged, strict=True)):
        yield Note("The trial that is best on dev is chosen here. The commands below show the first in its place.")
        return
    read = _bleu if by_bleu else dev_loss
    scores = [math.nan if failed else read(path) for path, failed in zip(evidence, diverged, strict=True)]
    finite = {index: score for index, score in enumerate(scores) if math.isfinite(score)}
    if not finite:
        raise InputError(f"every trial of {system.name} has diverged. Sweep lower learning rates.")
    best = (max if by_bleu else min)(finite, key=finite.__getitem__)  # of equals, the first
    results = [
        {"settings": model.trial.swept, "dev": finite.get(index), "chosen": index == best}
        for index, model in enumerate(models)
    ]
    yield Write(record, json.dumps(results, indent=1) + "\n")
    yield Note(f"{models[best].title} is best, with a dev {'BLEU' if by_bleu else 'loss'} of {scores[best]:.2f}")


def _bleu(report: Path) -> float:
    return json.loads(report.read_bytes())["systems"][0]["scores"]["BLEU"]["mean"]
