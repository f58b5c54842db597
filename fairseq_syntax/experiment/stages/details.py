"""What the report says of each system beside its scores, so that a reader needs no log."""

import json
from typing import Any

from fairseq_syntax.experiment.checkpoints import LAST, count_parameters, training_seconds, training_settings
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.stages.models import Model
from fairseq_syntax.experiment.stages.origins import Origin
from fairseq_syntax.experiment.stages.outputs import Ensemble, Output
from fairseq_syntax.experiment.stages.parsers import Parser
from fairseq_syntax.experiment.stages.sweep import results_of, tuned_for
from fairseq_syntax.parsing.saved_parser import SCORES


def details_of(experiment: Experiment, seeds: list[Model | Ensemble]) -> dict[str, Any]:
    """One system's entry in the file of `compare --details`. A dry run leaves out what checkpoints would tell."""
    first = seeds[0]
    search = [f"{flag} {value}" for flag, value in Output(first, "valid").search.items()]
    is_trained = all(path.is_file() for model in seeds for path in model.checkpoints)
    details: dict[str, Any] = {"parameters": sum(map(count_parameters, first.checkpoints))} if is_trained else {}
    if isinstance(first, Ensemble):
        members = ", ".join(member.title for member in first.members)
        return details | {"settings": [f"ensemble of {members}", *search]}

    system, base = first.system, experiment.base
    typed = [override.lstrip("+") for override in (*system.settings, *first.trial.overrides)]
    # Of two values for one key, the later holds. A choice of a config group shows in the values that it gave.
    values = {text.partition("=")[0]: text for text in typed if "." in text.partition("=")[0]}
    if is_trained:
        values |= {text.partition("=")[0]: text for text in training_settings(first.checkpoints[0])}
    starts = [f"from {base.checkpoint}"] if base and system.arch else []
    details["settings"] = [system.arch or "Travatar, tuned by MERT", *starts, *values.values(), *search]
    details["seconds"] = [_seconds(model) for model in seeds]
    if parsers := dict.fromkeys(_describe(layer.parser) for layer in first.layers.values()):
        details["parser"] = "; ".join(parsers)
    if (tuned := tuned_for(experiment, system)) is system:
        chosen_by = "BLEU" if experiment.options.choose_by == "bleu" else "loss"
        details |= {"trials": results_of(experiment, system), "chosen_by": chosen_by}
    elif tuned:
        details["settings"].append(f"as chosen for {tuned.name}")
    return details


def _seconds(model: Model | Ensemble) -> float | None:
    if (model.folder / LAST).is_file():
        return training_seconds(model.folder / LAST)
    attempts = model.folder / "seconds"
    return sum(float(line.split()[0]) for line in attempts.read_text().splitlines()) if attempts.is_file() else None


def dev_scores(parser: Parser) -> str:
    """Such as `UAS 88.10 LAS 85.71`, or nothing for a parser whose folder has none."""
    path = parser.folder / SCORES
    lines = path.read_text(encoding="utf-8").splitlines() if path.is_file() else []
    return next((line.removeprefix("dev ") for line in lines if line.startswith("dev ")), "")


def _describe(parser: Parser | None) -> str:
    if parser is None:
        return "the corpus's own annotation"
    if parser.origin == Origin.UNTRAINED_COPY:
        return parser.name
    if scores := dev_scores(parser):
        return f"{parser.name}: dev {scores}"
    meta = parser.folder / "meta.json"  # of a spaCy pipeline
    stated = json.loads(meta.read_bytes()).get("performance", {}) if meta.is_file() else {}
    if stated.get("dep_uas") and stated.get("dep_las"):
        return (
            f"{parser.name}: UAS {100 * stated['dep_uas']:.2f} LAS {100 * stated['dep_las']:.2f}, as its makers state"
        )
    return f"{parser.name}: accuracy not measured"
