"""What the report says of each system beside its scores, so that a reader needs no log."""

import json
import statistics
from dataclasses import asdict
from typing import Any

from fairseq_syntax.common.flags import flag_name
from fairseq_syntax.experiment.experiment import Experiment
from fairseq_syntax.experiment.inputs.data_bin import PlannedLayer
from fairseq_syntax.experiment.models.base import LOG, Model, Translating
from fairseq_syntax.experiment.running.training_log import read_curve
from fairseq_syntax.experiment.stages.sweep import results_of, tuned_for
from fairseq_syntax.experiment.systems.kinds import UNTRAINED
from fairseq_syntax.syntax.parsers.saved_scores import read_scores
from fairseq_syntax.syntax.parsers.training import format_scores


def details_of(experiment: Experiment, seeds: list[Translating], name: str) -> dict[str, Any]:
    """One system's entry in the file of `compare --details` for the set `name`."""
    first, each = seeds[0], [model.details() for model in seeds]
    chosen = [choice for model in seeds if (choice := model.chosen())]  # each with its seed's own length penalty
    search = {option: value for option, value in first.search(name).items() if not (chosen and option == "lenpen")}
    flags = [f"{flag_name(option)} {value}" for option, value in search.items()]
    details = each[0] | {"settings": [*each[0].get("settings", ()), *flags], "decoded_with": chosen}
    dev_scores = [score for model in seeds if (score := model.dev_bleu()) is not None]
    if name != "valid" and len(dev_scores) == len(seeds):
        details["dev_bleu"] = statistics.fmean(dev_scores)
    details["machine"] = list(dict.fromkeys(machine for seed in each for machine in seed.get("machine", ())))
    if not isinstance(first, Model):
        return details
    details["seconds"] = [model.seconds() for model in seeds if isinstance(model, Model)]
    system = first.system
    details["syntax"] = bool(system.layers) and not system.parts.control
    details["control"] = system.control if system.control and experiment.system(system.control) else None
    details["curves"] = [curve for model in seeds if isinstance(model, Model) and (curve := _curve(model))]
    is_untrained = {option: layer.control == UNTRAINED for option, layer in first.system.layers.items()}
    if parsers := dict.fromkeys(_describe(layer, is_untrained[option]) for option, layer in first.layers.items()):
        details["parser"] = "; ".join(parsers)
    if (tuned := tuned_for(experiment, first.system)) is first.system:
        chosen_by = "BLEU" if experiment.options.choose_by == "bleu" else "loss"
        details |= {"trials": results_of(experiment, first.system), "chosen_by": chosen_by}
    elif tuned:
        details["settings"].append(f"as chosen for {tuned.name}")
    return details


def _curve(model: Model) -> dict[str, Any] | None:
    if not (log := model.folder / LOG).is_file():
        return None
    with log.open(encoding="utf-8", errors="replace") as lines:
        curve = read_curve(lines, model.seed)
    return asdict(curve) if curve.updates else None


def _describe(layer: PlannedLayer, is_untrained: bool) -> str:
    if (parser := layer.parser) is None:
        return "the corpus's own annotation"
    if scores := read_scores(parser.folder).get("dev"):
        return f"{parser.name}: dev {format_scores(scores)}"
    if is_untrained:  # its folder may still hold what the original's makers state
        return parser.name
    meta = parser.folder / "meta.json"  # of a spaCy pipeline
    stated = json.loads(meta.read_bytes()).get("performance", {}) if meta.is_file() else {}
    if stated.get("dep_uas") and stated.get("dep_las"):
        return (
            f"{parser.name}: UAS {100 * stated['dep_uas']:.2f} LAS {100 * stated['dep_las']:.2f}, as its makers state"
        )
    return f"{parser.name}: accuracy not measured"
