"""The sentence with which a report opens: whether syntax helped, by how much, and how sure that is."""

from collections.abc import Mapping
from dataclasses import dataclass

from fairseq_syntax.evaluation.inputs.details import Details
from fairseq_syntax.evaluation.report.table import Table, format_interval
from fairseq_syntax.evaluation.scoring.significance import NO_VERDICT, Difference

ANSWER = "Answer"
Differences = Mapping[tuple[str, str], Difference]  # in BLEU, by a system and the one that it is tested against


@dataclass
class Findings:
    """On one set of sentences, or on the mean of several."""

    where: str
    differences: Differences


def answer_table(
    details: Mapping[str, Details],
    seeds: Mapping[str, int],
    shown: Findings,
    dev_bleu: Mapping[str, float],
    has_warnings: bool,
) -> Table:
    """The sentence is about the system that is best on dev, if that is known. The first system is the baseline."""
    baseline, *others = details
    others = [name for name in others if (name, baseline) in shown.differences]
    with_syntax = [] if details[baseline].syntax else [name for name in others if details[name].syntax]
    if not (candidates := with_syntax or others):
        return Table(ANSWER, [], [])
    is_on_dev = dev_bleu.keys() >= set(candidates)
    name = max(candidates, key=lambda name: dev_bleu[name] if is_on_dev else shown.differences[name, baseline].value)
    gain, control = shown.differences[name, baseline], details[name].control
    over_control = shown.differences.get((name, control)) if control and control != baseline else None

    verdict = _on_syntax(gain, over_control) if with_syntax else _on_systems(gain)
    subject = name + _choice(len(candidates), is_on_dev)
    sizes = f"{gain.value:+z.2f} BLEU against {baseline} (95% interval {format_interval(gain)})"
    compared = [name, baseline]
    if control and over_control:
        sizes += f" and {over_control.value:+z.2f} against its control {control} ({format_interval(over_control)})"
        compared.append(control)
    certainty = _certainty([seeds[system] for system in compared], gain.ignores_training_luck)
    caveat = "; see the warnings" * has_warnings
    return Table(ANSWER, [], [], [f"{verdict}: on {shown.where}, {subject} scores {sizes}, {certainty}{caveat}."])


def _on_syntax(gain: Difference, over_control: Difference | None) -> str:
    if gain.verdict != "better":
        verdicts = {
            "worse": f"The system with syntax {_is(gain)} behind",
            "not significant": "No gain from syntax shows",
        }
        return verdicts.get(gain.verdict) or _on_systems(gain)
    if over_control is None:
        return "Syntax may have helped, but no control shows that it is the cause"
    if over_control.verdict == NO_VERDICT:
        return "Syntax may have helped, but its control seems to have failed to learn"
    if over_control.verdict != "better":
        return "The gain may not come from syntax, since the control is not clearly behind"
    is_unsure = gain.ignores_training_luck or over_control.ignores_training_luck
    return "Syntax seems to have helped" if is_unsure else "Syntax helped"


def _on_systems(gain: Difference) -> str:
    return {
        "better": f"There {_is(gain)} a gain",
        "worse": f"There {_is(gain)} a loss",
        "not significant": "The difference may be noise",
        NO_VERDICT: "There is no answer, since a system seems to have failed to learn",
    }[gain.verdict]


def _is(difference: Difference) -> str:
    return "seems to be" if difference.ignores_training_luck else "is"


def _choice(candidates: int, is_on_dev: bool) -> str:
    if candidates == 1:
        return ""
    how = "on dev" if is_on_dev else "here, which flatters it"
    return f" (the best of {candidates} {how})"


def _certainty(seeds: list[int], ignores_luck: bool) -> str:
    fewest, most = min(seeds), max(seeds)
    count = "one seed each" if most == 1 else f"{most} seeds each" if fewest == most else f"{fewest} to {most} seeds"
    return f"with {count}" + ", so luck in training is not counted" * ignores_luck
