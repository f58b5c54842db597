"""The tables of a study. docs/results.md shows the first three, and --show prints the others."""

from collections import defaultdict

import numpy as np

from benchmarks.results.rows import WITHOUT_SYNTAX, Row
from benchmarks.results.studies import BASELINE, CONTROLS, Claim, Sets, Study
from fairseq_syntax.evaluation.report.table import Table, format_difference, format_interval, format_score
from fairseq_syntax.evaluation.scoring.significance import difference

LONG = 20  # a source with more words than this counts as long
NOT_TUNED = ("_name", "syntax_layer", "base_model")  # keys of a config


def summary(study: Study) -> Table:
    """Each system with its gains on test. A control has no row, since the gain over it tells its score."""
    rows = []
    for name, runs in study.runs.items():
        if not name.endswith(CONTROLS):
            over = {other: _briefly(study, (name, other), study.test) for ours, other in study.claims if ours == name}
            control = next((gain for other, gain in over.items() if other.endswith(CONTROLS)), "")
            rows.append([name, str(len(runs)), *_means(study, name), over.get(BASELINE, ""), control])
    return _without_empty_columns(["System", "Seeds", "Dev", "Test", "Over the baseline", "Over its control"], rows)


def means(study: Study) -> Table:
    rows = [[name, str(len(runs)), *_means(study, name)] for name, runs in study.runs.items()]
    return Table("", ["System", "Seeds", "Dev", "Test"], rows)


def _means(study: Study, name: str) -> list[str]:
    return [f"{study.scored(name, sets).score.mean:.2f}" for sets in (study.dev, study.test)]


def claims(study: Study) -> Table:
    rows = [[*claim, *(_briefly(study, claim, sets) for sets in (study.dev, study.test))] for claim in study.claims]
    return Table("", ["System", "Against", "Dev", "Test"], rows)


def _briefly(study: Study, claim: Claim, sets: Sets) -> str:
    """A star in brackets leaves out luck in training."""
    gain = study.gain(claim, sets)
    star = "" if gain.low <= 0 <= gain.high else "(*)" if gain.ignores_training_luck else "*"
    return f"{gain.value:+.2f} ({format_interval(gain)}) {star}".strip()


def scores(study: Study) -> Table:
    header = ["System", "Seeds", "Dev", "Test", "RIBES", "Length", "BLEU without its syntax", "Minutes"]
    rows = []
    for name, runs in study.runs.items():
        main = [format_score(study.scored(name, sets).score) for sets in (study.dev, study.test)]
        ribes = f"{study.scored(name, study.test, 'RIBES').score.mean:.1f}" if study.has(name, "RIBES") else ""
        reliance = format_difference(study.reliance(name)) if study.has(name, WITHOUT_SYNTAX) else ""
        length = f"{study.length_ratio(name):.3f}" if study.metric == "BLEU" else ""
        rows.append([name, str(len(runs)), *main, ribes, length, reliance, _minutes(runs[-1])])
    return _without_empty_columns(header, rows)


def gains(study: Study) -> Table:
    rows = []
    for claim in study.claims:
        main = [format_difference(study.gain(claim, sets)) for sets in (study.dev, study.test)]
        has_ribes = all(study.has(name, "RIBES") for name in claim)
        ribes = format_difference(study.gain(claim, study.test, "RIBES")) if has_ribes else ""
        rows.append([*claim, *main, ribes, study.published.get(claim, "")])
    return _without_empty_columns(["System", "Against", "Dev", "Test", "RIBES", "Published"], rows)


def lengths(study: Study) -> Table:
    """Each gain on the short and on the long test sentences, and whether the second is larger."""
    rows, groups = [], study.length_groups([LONG])
    for claim in study.claims:
        short, long = ([study.scored_on(name, sentences) for name in claim] for sentences in groups.values())
        on_short, on_long = short[0].minus(short[1]), long[0].minus(long[1])
        growth = difference(long[0].resampled - short[0].resampled, long[1].resampled - short[1].resampled)
        rows.append([*claim, *map(format_difference, (on_short, on_long, growth))])
    return Table("", ["System", "Against", f"Up to {LONG} words", f"Over {LONG} words", "Long less short"], rows)


def trials(study: Study) -> Table:
    """Every run with the first seed, by the settings in which a system's runs differ, and by its rate and dropout."""
    rows = []
    for name, runs in study.rows.items():
        if name.endswith(CONTROLS) and name in study.runs:  # it has its method's settings, and was no trial
            continue
        tried = [(_settings(row), row) for row in runs if row.get("seed") == 1]
        varied = _differing([settings for settings, _ in tried])
        for settings, row in sorted(tried, key=lambda trial: (trial[0]["lr"], trial[0]["dropout"])):
            shown = ", ".join(f"{key} {np.squeeze(settings[key])}" for key in dict.fromkeys(["lr", "dropout", *varied]))
            dev = f"{row['scores'][study.dev[0]][study.metric]:.2f}"
            rows.append([name, shown, f"{min(row['dev_losses']):.3f}", dev, "yes" * (study.test[0] in row["scores"])])
    return _without_empty_columns(["System", "Settings", "Dev loss", f"Dev {study.metric}", "Saw test"], rows)


def _settings(row: Row) -> dict:
    config = row["config"]
    settings = {key: value for group in config.values() for key, value in group.items() if key not in NOT_TUNED}
    return settings | {"schedule": config["lr_scheduler"]["_name"]}


def _differing(trials: list[dict]) -> list[str]:
    """The settings that have several values. One that a trial's older code lacked does not count for that trial."""
    values = defaultdict(set)
    for settings in trials:
        for key, value in settings.items():
            values[key].add(str(value))
    return [key for key in values if len(values[key]) > 1]


def _minutes(run: Row) -> str:
    """The processor time of its training. A run that was interrupted has none."""
    return f"{run['seconds']['processor'] / 60:.0f}" if "seconds" in run else ""


def _without_empty_columns(header: list[str], rows: list[list[str]]) -> Table:
    kept = [column for column in range(len(header)) if not rows or any(row[column] for row in rows)]
    return Table("", [header[column] for column in kept], [[row[column] for column in kept] for row in rows])


TABLES = {table.__name__: table for table in (summary, means, claims, scores, gains, lengths, trials)}
