"""The compare stage: a report for each set of sentences, and one summary of them all."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.keys import fingerprint, key
from fairseq_syntax.experiment.running.actions import Action, Command, Remove, Write
from fairseq_syntax.experiment.running.steps import Job, Step
from fairseq_syntax.experiment.stages.details import details_of, dev_scores
from fairseq_syntax.experiment.stages.generate import Entry, entries_of
from fairseq_syntax.experiment.stages.origins import needed_layers
from fairseq_syntax.experiment.stages.outputs import Output
from fairseq_syntax.experiment.stages.prepare import Bin
from fairseq_syntax.experiment.stages.scoring import scoring_flags, test_set_flags
from fairseq_syntax.experiment.stages.sweep import results_of
from fairseq_syntax.experiment.systems import MAIN_LAYER

METRICS = "bleu,chrf,ter,ribes,exact"
FORMATS = {"--html": "html", "--json": "json", "--markdown": "md", "--latex": "tex"}
SUMMARY = "summary.txt"


def report_jobs(experiment: Experiment) -> list[Job]:
    """Runs with one name share the folder, so the job keeps it to itself until the report is whole."""
    needs = [entry.job for entry in entries_of(experiment)]
    return [Job("compare", needs, partial(_steps, experiment), gpus=0, lock=report_lock(experiment))]


def report_lock(experiment: Experiment) -> Path:
    return experiment.folder / ".report.lock"


def report_folder(experiment: Experiment) -> Path:
    return experiment.folder / "report"


def _steps(experiment: Experiment) -> Iterator[Step]:
    folder, data_bin = report_folder(experiment), Bin(experiment)
    sets = data_bin.corpus.decoded_sets
    by_name: dict[str, list[Entry]] = {}
    for entry in entries_of(experiment):
        by_name.setdefault(entry.name, []).append(entry)
    flags = [*_pairs_to_test(experiment, by_name), *_parser_scores(experiment, data_bin), *_trees(experiment, data_bin)]
    states = []
    for name in sets:
        step = _compare_step(experiment, data_bin, name, by_name, flags)
        states.append(step.state)
        yield step

    def summarize() -> Iterator[Action]:
        outdated = (path for path in folder.glob("test*") if path.name.partition(".")[0] not in sets)
        yield from map(Remove, outdated)  # an earlier run's, perhaps of other models
        files = ["--markdown", folder / "summary.md", "--latex", folder / "summary.tex"]
        reports = [folder / f"{name}.json" for name in sets]
        yield Command(["fairseq-syntax", "summarize", *files, "--dev", *reports], stdout=folder / SUMMARY)

    yield Step("summarize", folder / "summary.done", summarize(), key(*states))


def _compare_step(
    experiment: Experiment, data_bin: Bin, name: str, by_name: dict[str, list[Entry]], shared_flags: list[object]
) -> Step:
    corpus, folder = data_bin.corpus, report_folder(experiment)
    models = {system: [entry.model(experiment) for entry in seeds] for system, seeds in by_name.items()}
    outputs = {system: [Output(model, name) for model in seeds] for system, seeds in models.items()}
    details = folder / f"{name}.details.json"
    words = ["fairseq-syntax", "compare", *test_set_flags(corpus, name), "--split", corpus.splits[name], *shared_flags]
    words += ["--training-source", corpus.source("train"), "--details", details, "--metrics", METRICS]
    words += [part for flag, suffix in FORMATS.items() for part in (flag, folder / f"{name}.{suffix}")]
    for system in (system for system, seeds in by_name.items() if seeds[0].has_reliance(experiment)):
        words += ["--reliance", f"{system}={','.join(str(output.control_file) for output in outputs[system])}"]
    words += [*scoring_flags(corpus), *experiment.options.compare]
    words += [f"{system}={','.join(str(output.file) for output in seeds)}" for system, seeds in outputs.items()]

    def actions() -> Iterator[Action]:
        described = {system: details_of(experiment, seeds) for system, seeds in models.items()}
        yield Write(details, json.dumps(described, indent=1) + "\n")
        yield Command(words, stdout=folder / f"{name}.txt")

    files = [output.file for seeds in outputs.values() for output in seeds if output.file.is_file()]
    trials = [results_of(experiment, system) for system in experiment.systems]
    return Step(f"compare {name}", folder / f"{name}.done", actions(), key(*words, fingerprint(*files), trials))


def _pairs_to_test(experiment: Experiment, by_name: dict[str, list[Entry]]) -> Iterator[str]:
    """Beyond each system against the baseline."""
    pairs = []
    for system in experiment.systems:
        frozen = system.family if system.name.endswith("-finetuned") else None
        paper_form = system.name.replace("-added", "", 1) if system.family != system.method else None
        others = [system.control, frozen, None if system.is_control else paper_form]
        pairs += [(system.name, other) for other in others if other in by_name]
    ensembles = [name for name, seeds in by_name.items() if seeds[0].is_ensemble]
    pairs += [(name, ensembles[0]) for name in ensembles[1:]]
    return (part for ours, theirs in pairs for part in ("--against", f"{ours}={theirs}"))


def _parser_scores(experiment: Experiment, data_bin: Bin) -> Iterator[str]:
    """For the plot of BLEU against the parser's LAS."""
    for system in experiment.systems if experiment.options.studying("parser-quality") else ():
        if system.family == "sawr" and system.name != "sawr-finetuned":
            parser = data_bin.layer(system.layers[MAIN_LAYER]).parser
            if parser and (las := dev_scores(parser).partition("LAS ")[2]):
                yield from ("--parser-score", f"{system.name}={las}")


def _trees(experiment: Experiment, data_bin: Bin) -> list[object]:
    """The layers of real syntax, which give the report its trees and breakdowns."""
    layers = [data_bin.layer(layer) for layer in needed_layers(experiment) if ":" not in layer]
    if not layers or any(flag.startswith("--annotation") for flag in experiment.options.compare):
        return []
    stored = (part for layer in layers if layer.step for part in ("--syntax-layer", layer.name))
    return ["--data-bin", data_bin.folder, *stored]
