"""The tables that say how the corpus and each system were made."""

import statistics
from collections import defaultdict
from collections.abc import Mapping

from fairseq_syntax.common.progress import format_duration
from fairseq_syntax.evaluation.inputs.curves import Points
from fairseq_syntax.evaluation.inputs.details import Counts, Details
from fairseq_syntax.evaluation.report.findings import Report
from fairseq_syntax.evaluation.report.table import Table

CURVES = "Learning curves"
CHOSEN_ON_DEV = "Where dev BLEU chose a checkpoint or a length penalty, the dev score is slightly too good."
QUARTERS = {"A quarter": 0.25, "Half": 0.5, "Three quarters": 0.75, "The end": 1}


def corpus_table(splits: dict[str, Counts]) -> Table:
    def dropped(counts: Counts) -> str:
        return "; ".join(f"{count:,.0f} {why}" for why, count in counts.dropped.items() if count) or "0"

    repeats = any(counts.also_in_train for counts in splits.values())
    named = []
    for split, counts in splits.items():
        named.append((split + ", cut off from train" * counts.cut_off, counts))
        named += [(f"{split} from {part.name}", part) for part in counts.corpora]
    rows = [
        [name, _number(counts.kept), *[_number(counts.also_in_train or None)] * repeats, dropped(counts)]
        for name, counts in named
    ]
    header = ["Split", "Pairs kept", *["Also in training"] * repeats, "Pairs dropped"]
    return Table("Corpus", header, rows, holds_sentences=True)


def _number(count: int | None) -> str:
    return "" if count is None else f"{count:,.0f}"


def system_table(report: Report) -> Table:
    """Show each system's size, training time and own settings. What the systems share is said once, in the notes."""
    details = {system.name: system.details for system in report.systems}
    settings = {name: _with_values(known.settings) for name, known in details.items() if known.settings}
    lists = list(settings.values())
    shared = [setting for setting in lists[0] if all(setting in other for other in lists)] if len(lists) > 1 else []
    columns = {
        "Parameters": [_number(known.parameters) for known in details.values()],
        "Training time": [_training_time(known.seconds) for known in details.values()],
        "Own settings": [" ".join(s for s in settings.get(name, ()) if s not in shared) for name in details],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    notes = ["Training time is the time on the clock, as the mean over the seeds."] * ("Training time" in columns)
    if shared:
        whose = "all systems" if len(settings) == len(details) else ", ".join(settings)
        notes.append(f"Settings of {whose}: {' '.join(shared)}")
    choices = [f"Decoding of {name}: {'; '.join(d.decoded_with)}" for name, d in details.items() if d.decoded_with]
    notes += choices + [CHOSEN_ON_DEV] * bool(choices)
    machines = _users({name: known.machine for name, known in details.items()})
    notes += [f"Training of {names}: {machine}" for machine, names in machines.items()]
    parsers = _users({name: [known.parser] for name, known in details.items() if known.parser})
    notes += [f"Parser of {names}: {parser}" for parser, names in parsers.items()]
    if not columns:
        return Table("Systems", [], [], notes)
    rows = [list(row) for row in zip(details, *columns.values(), strict=True) if any(row[1:])]
    return Table("Systems", ["System", *columns], rows, notes, holds_sentences="Own settings" in columns)


def _users(used: dict[str, list[str]]) -> dict[str, str]:
    """Turn what each system has used into the names of the systems that have used each thing."""
    users = defaultdict(list)
    for name, things in used.items():
        for thing in dict.fromkeys(things):
            users[thing].append(name)
    return {thing: ", ".join(names) for thing, names in users.items()}


def curve_table(details: Mapping[str, Details]) -> Table:
    def latest(points: Points, update: float) -> str:
        return next((f"{loss:.2f}" for logged, loss in reversed(points) if logged <= update), "–")

    rows = [
        [name, str(curve.seed), f"{curve.updates:,}"]
        + [
            " / ".join(latest(points, share * curve.updates) for points in (curve.training, curve.dev))
            for share in QUARTERS.values()
        ]
        for name, known in details.items()
        for curve in known.curves
    ]
    note = "Each cell has the latest training loss / dev loss, in bits for each token and without label smoothing."
    return Table(CURVES, ["System", "Seed", "Updates", *QUARTERS], rows, [note])


def trial_table(report: Report) -> Table:
    rows = [
        [
            system.name if number == 0 else "",
            "diverged" if trial.dev is None else _dev_score(trial.dev, system.details.chosen_by),
            "chosen" * trial.chosen,
            " ".join(trial.settings),
        ]
        for system in report.systems
        for number, trial in enumerate(system.details.trials)
    ]
    return Table("Trials", ["System", "On the dev set", "", "Settings"], rows, holds_sentences=True)


def _dev_score(score: float, measure: str | None) -> str:
    return f"{measure or ''} {score:.{3 if measure == 'loss' else 2}f}".lstrip()


def _with_values(settings: list[str]) -> list[str]:
    """Keep a flag together with its value, so that `--beam 5` and `--beam 10` share nothing."""
    joined: list[str] = []
    for setting in settings:
        follows_flag = joined and joined[-1].startswith("--") and not {" ", "="} & set(joined[-1])
        if follows_flag and not setting.startswith("--") and "=" not in setting:
            joined[-1] += f" {setting}"
        else:
            joined.append(setting)
    return joined


def _training_time(seconds: list[float | None]) -> str:
    if not (known := [time for time in seconds if time is not None]):
        return "unknown" if seconds else ""
    time = format_duration(statistics.fmean(known))
    return time + f" ({len(known)} of {len(seconds)} seeds)" * (len(known) < len(seconds))
