"""The compare stage: a comparison for each set of sentences, and one summary of them all."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.flags import as_flags
from fairseq_syntax.corpus.cleaning.counts import COUNTS
from fairseq_syntax.evaluation.inputs.details import CORPUS
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.inputs import scoring
from fairseq_syntax.experiment.inputs.data_bin import Bin
from fairseq_syntax.experiment.inputs.origins import is_train_only, needed_layers
from fairseq_syntax.experiment.models.base import Translating
from fairseq_syntax.experiment.models.ensemble import Ensemble
from fairseq_syntax.experiment.running.actions import Action, Command, Write
from fairseq_syntax.experiment.running.publishing import STAMP_SUFFIX, SUFFIXES, SUMMARY, SUMMARY_SUFFIXES, Publish
from fairseq_syntax.experiment.running.steps import Job, Step, stamps_beside
from fairseq_syntax.experiment.stages.details import details_of
from fairseq_syntax.experiment.stages.generate import control_output, entries_of
from fairseq_syntax.experiment.stages.outputs import OutputFiles
from fairseq_syntax.model.option import MAIN_LAYER
from fairseq_syntax.syntax.data_bin.manifest import WORDS
from fairseq_syntax.syntax.parsers.saved_scores import read_scores

VERSION = 1  # of what the reports say beyond their figures, whose version is that of `scoring`
FORMATS = {"html": "html", "json": "json", "markdown": "md", "latex": "tex"}  # each flag's suffix
COMPARISONS = "comparisons"  # the folder of these steps, beside `report`
# The user's values of these options come on top of the experiment's. Those of the others replace them.
ADDED_TO = ("references", "against", "syntax_layers", "parser_scores", "reliance")
Seeds = dict[str, list[Translating]]  # by the name of their line in the report


def report_jobs(experiment: Experiment) -> list[Job]:
    return [Job("compare", [entry.job for entry in entries_of(experiment)], partial(_steps, experiment), gpus=0)]


def report_folder(experiment: Experiment) -> Path:
    return experiment.folder / "report"


def summary_of(experiment: Experiment) -> str:
    """It comes from the step's own folder, so it is this run's even if another has written `report` since."""
    *_, summary = _steps(experiment)
    return summary.stamp.with_suffix(".txt").read_text(encoding="utf-8")


def _steps(experiment: Experiment) -> Iterator[Step]:
    data_bin, models = Bin(experiment), Seeds()
    for entry in entries_of(experiment):
        models.setdefault(entry.name, []).append(entry.model(experiment))
    comparisons = []
    for name in data_bin.corpus.decoded_sets:
        comparisons.append(_compare_step(experiment, data_bin, name, models))
        yield comparisons[-1]
    yield _summary_step(experiment, comparisons)


def _compare_step(experiment: Experiment, data_bin: Bin, name: str, models: Seeds) -> Step:
    corpus = data_bin.corpus
    controls = {system: [control_output(model, name) for model in seeds] for system, seeds in models.items()}
    systems = {system: [OutputFiles(model, name).file for model in seeds] for system, seeds in models.items()}
    for system, file in corpus.outside(name).items():
        if system in systems:
            raise InputError(f'--outside: the experiment has a system "{system}" already. Give another name.')
        systems[system] = [file]
    values = scoring.Scoring(corpus).values_for_set(name) | {
        "systems": systems,
        "reliance": {system: [o.file for o in outputs if o] for system, outputs in controls.items() if all(outputs)},
        "against": _pairs_to_test(experiment, models),
        "parser_scores": _parser_scores(experiment, data_bin),
        "metrics": list(experiment.options.metrics),
        "training_source": corpus.source("train"),
        "split": corpus.splits[name],
        **_trees(experiment, data_bin),
    }
    values = _with_those_of_the_user(values, experiment.options.compare)
    details = {system: details_of(experiment, seeds, name) for system, seeds in models.items()}
    if (counts := corpus.folder / COUNTS).is_file():  # which a dry run lacks
        details[CORPUS] = json.loads(counts.read_bytes())
    # Other runs add layers to the data-bin, so it counts by its identity. The names of layers hold their keys.
    stored = {"data_bin": data_bin.identity} if values.get("data_bin") == data_bin.folder else {}
    inputs = scoring.compare_inputs(values | stored) | {"how the systems were made": details}
    inputs["the version of the report"] = VERSION
    identity = experiment.identify(scoring.VERSION, inputs)
    link = experiment.folder / COMPARISONS / name
    folder, stamp = identity.folder(link), name + STAMP_SUFFIX
    files = {flag: folder / f"{name}.{suffix}" for flag, suffix in {"details": "details.json", **FORMATS}.items()}
    actions: list[Action] = [
        Write(files["details"], json.dumps(details, indent=1) + "\n"),
        Command(scoring.compare_command(values, files), stdout=folder / f"{name}.txt"),
    ]
    return Step(f"compare {name}", identity, folder / stamp, actions, others=stamps_beside(link, stamp))


def _with_those_of_the_user(values: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    for name in given.get("systems", {}).keys() & values["systems"].keys():
        raise InputError(f'--compare {name}=…: the experiment has a system "{name}" already. Give another name.')
    merged = values | given | {"systems": given.get("systems", {}) | values["systems"]}
    for name in (name for name in ADDED_TO if name in values and name in given):
        merged[name] = values[name] | given[name] if isinstance(given[name], dict) else values[name] + given[name]
    return merged


def _summary_step(experiment: Experiment, comparisons: list[Step]) -> Step:
    identity = experiment.identify(scoring.VERSION, {step.title: step.identity for step in comparisons})
    stamp = identity.folder(experiment.folder / COMPARISONS / SUMMARY) / (SUMMARY + STAMP_SUFFIX)
    tables = as_flags({"markdown": stamp.with_suffix(".md"), "latex": stamp.with_suffix(".tex")})
    reports = [step.stamp.with_suffix(".json") for step in comparisons]
    command = Command(["fairseq-syntax", "summarize", *tables, "--dev", *reports], stdout=stamp.with_suffix(".txt"))
    files = [step.stamp.with_suffix(suffix) for step in comparisons for suffix in SUFFIXES]
    files += map(stamp.with_suffix, SUMMARY_SUFFIXES)
    return Step("summarize", identity, stamp, [command], [Publish(report_folder(experiment), files)])


def _pairs_to_test(experiment: Experiment, models: Seeds) -> list[tuple[str, str]]:
    """Beyond each system against the baseline."""
    pairs = []
    for system in experiment.systems:
        parts = system.parts
        frozen, paper_form = replace(parts, finetuned=False), parts if parts.control else replace(parts, added=False)
        without_targets = parts if parts.control else replace(parts, targets=False)
        others = (system.control, str(frozen), str(paper_form), str(without_targets))
        pairs += [(system.name, other) for other in others if other in models and other != system.name]
    ensembles = [name for name, seeds in models.items() if isinstance(seeds[0], Ensemble)]
    return [*pairs, *((name, ensembles[0]) for name in ensembles[1:])]


def _parser_scores(experiment: Experiment, data_bin: Bin) -> dict[str, float]:
    """For the plot of BLEU against the parser's LAS."""
    scores = {}
    for system in experiment.systems if "parser-quality" in experiment.options.studies else ():
        if system.parts.method == "sawr" and not (system.parts.added or system.parts.finetuned):
            parser = data_bin.layer(system.layers[MAIN_LAYER]).parser
            if parser and "LAS" in (dev := read_scores(parser.folder).get("dev", {})):
                scores[system.name] = round(dev["LAS"], 2)
    return scores


def _trees(experiment: Experiment, data_bin: Bin) -> dict[str, Any]:
    """The layers of real syntax, which give the report its trees and breakdowns."""
    real = [layer for layer in needed_layers(experiment) if not layer.variant]
    layers = [data_bin.layer(layer) for layer in real if not is_train_only(experiment, layer)]
    if not layers or experiment.options.compare.keys() & {"annotation", "data_bin"}:
        return {}
    return {"data_bin": data_bin.folder, "syntax_layers": [layer.name if layer.step else WORDS for layer in layers]}
