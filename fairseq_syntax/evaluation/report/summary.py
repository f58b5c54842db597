"""Tables of BLEU and chrF over several test sets, from their reports."""

import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.evaluation.report.answer import Findings, answer_table
from fairseq_syntax.evaluation.report.stored_report import Pair, StoredReport, read_report
from fairseq_syntax.evaluation.report.system_tables import corpus_table, curve_table
from fairseq_syntax.evaluation.report.table import Table, format_difference, format_score, format_share
from fairseq_syntax.evaluation.report.tables import WARNINGS, training_overlap, verdict_notes
from fairseq_syntax.evaluation.scoring.noise import noise_of_mean
from fairseq_syntax.evaluation.scoring.power import SMALL_DIFFERENCE
from fairseq_syntax.evaluation.scoring.significance import LEVEL, NO_VERDICT, Difference, Score, t_test


def summarize(dev: Path | None, tests: Sequence[Path]) -> list[Table]:
    """Make tables with a column for each set. Several test sets also get their mean, in which dev has no part."""
    paths = [*([dev] if dev else []), *tests]
    reports = [read_report(path) for path in paths]
    first = reports[0]
    for path, report in zip(paths, reports, strict=True):
        if (report.scores.keys(), report.differences.keys()) != (first.scores.keys(), first.differences.keys()):
            raise InputError(f"{path} compares other systems than {paths[0]}. Give each the same names in all.")
    averaged = reports[-len(tests) :] if len(tests) > 1 else []
    warnings = _warnings(reports)
    tables = [_answer(reports, averaged, bool(dev and tests), not warnings.is_empty), warnings]
    tables += [_bleu(reports, averaged), _chrf(reports, averaged), _differences(reports, averaged), _reliance(reports)]
    tables += [curve_table(first.details), corpus_table({s: n for r in reports for s, n in r.corpus_counts.items()})]
    return [table for table in tables if not table.is_empty]


def _answer(reports: list[StoredReport], averaged: list[StoredReport], chooses_on_dev: bool, warns: bool) -> Table:
    """It gives the mean of the test sets where that can be tested, and else the last set."""
    first, last = reports[0], reports[-1]
    shown = Findings(last.name, last.differences)
    means = {pair: mean for pair in last.differences if averaged and (mean := _tested_mean(averaged, pair))}
    if means.keys() == last.differences.keys():
        shown = Findings(f"the mean of {len(averaged)} test sets", means)
    dev_bleu = {name: score.mean for name, score in first.scores.items()} if chooses_on_dev else {}
    seeds = {name: len(score.seeds) for name, score in last.scores.items()}
    return answer_table(last.details, seeds, shown, dev_bleu, warns)


def _score_rows(sets: list[dict[str, Score]], averaged: int) -> list[list[str]]:
    """The last column is the mean of the last `averaged` sets."""
    rows = [[name, *(format_score(scores[name]) for scores in sets)] for name in sets[0]]
    for row in rows if averaged else ():
        row.append(f"{statistics.mean(scores[row[0]].mean for scores in sets[-averaged:]):.2f}")
    return rows


def _chrf(reports: list[StoredReport], averaged: list[StoredReport]) -> Table:
    sets = [report.chrf for report in reports]
    notes = list(dict.fromkeys(report.chrf_signature for report in reports))
    rows = _score_rows(sets, len(averaged)) if all(sets) else []
    return Table("chrF", ["System", *_columns(reports, averaged)], rows, notes)


def _bleu(reports: list[StoredReport], averaged: list[StoredReport]) -> Table:
    rows = _score_rows([report.scores for report in reports], len(averaged))
    notes = list(dict.fromkeys(note for report in reports for note in (report.signature, *report.scoring_notes)))
    notes += [
        f"{report.name}: the training text has {training_overlap(report.sources_in_training, report.sentences)}."
        for report in reports
        if report.sources_in_training
    ]
    return Table("BLEU", ["System", *_columns(reports, averaged)], rows, notes)


def _differences(reports: list[StoredReport], averaged: list[StoredReport]) -> Table:
    pairs = reports[0].differences
    rows = [[*pair, *(format_difference(report.differences[pair]) for report in reports)] for pair in pairs]
    for row in rows if averaged else ():
        row.append(_mean_difference(averaged, (row[0], row[1])))
    limits = verdict_notes(
        (difference, min(len(report.scores[name].seeds) for name in pair))
        for report in reports
        for pair, difference in report.differences.items()
    )
    reading = f"Each difference has its 95% interval. A star marks p < {LEVEL}; the rest may be noise."
    notes = [" ".join([reading, *limits]), *(_power(report) for report in reports if report.powers)]
    return Table("Differences in BLEU", ["System", "Against", *_columns(reports, averaged)], rows, notes)


def _mean_difference(reports: list[StoredReport], pair: Pair) -> str:
    tested = _tested_mean(reports, pair)
    return format_difference(tested) if tested else f"{_mean_value(reports, pair):+z.2f}"


def _mean_value(reports: list[StoredReport], pair: Pair) -> float:
    return statistics.mean(report.differences[pair].value for report in reports)


def _tested_mean(reports: list[StoredReport], pair: Pair) -> Difference | None:
    """Test the mean over the sets. That needs the same seeds in all, and noise that earlier releases did not store."""
    counts = {tuple(len(report.scores[name].seeds) for name in pair) for report in reports}
    if len(counts) > 1 or any(pair not in report.noises for report in reports):
        return None
    sides = [np.mean([report.scores[name].seeds for report in reports], 0) for name in pair]
    mean = t_test(_mean_value(reports, pair), noise_of_mean([report.noises[pair] for report in reports], sides))
    mean.ignores_training_luck = counts == {(1, 1)}
    if any(report.differences[pair].verdict == NO_VERDICT for report in reports):
        mean.verdict = NO_VERDICT
    return mean


def _columns(reports: list[StoredReport], averaged: list[StoredReport]) -> list[str]:
    return [report.name for report in reports] + ["Test mean"] * bool(averaged)


def _power(report: StoredReport) -> str:
    """Say in one sentence what a set could have detected, as the range over its comparisons."""
    # The noise of a system that has failed says nothing about the set.
    powers = [power for pair, power in report.powers.items() if not any(report.failures.get(name) for name in pair)]
    if not powers:
        return f"{report.name}: the detectable difference is unknown, since a system has failed to learn."
    needs = f"about {_range([power.sentences_needed for power in powers], ',')} sentences"
    if limited := sum(power.limited_by_seeds for power in powers):
        needs += ", and more seeds" + f" in {limited} of {len(powers)} comparisons" * (limited < len(powers))
    detectable = _range([power.detectable for power in powers], ".2f")
    return f"{report.name}: the detectable difference is {detectable} BLEU. One of {SMALL_DIFFERENCE} needs {needs}."


def _range(values: Sequence[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(value, style) for value in (min(values), max(values))))


def _reliance(reports: list[StoredReport]) -> Table:
    def cell(report: StoredReport, name: str) -> str:
        if name not in report.reliance:
            return ""
        change, share = report.reliance[name]
        return f"{format_difference(change)}, {format_share(share)} changed"

    measured = [report for report in reports if report.reliance]
    names = dict.fromkeys(name for report in measured for name in report.reliance)
    rows = [[name, *(cell(report, name) for report in measured)] for name in names]
    note = "This is the change in BLEU when the same models get control syntax. One that loses nothing does not use it."
    return Table("Reliance on syntax", ["System", *(report.name for report in measured)], rows, [note])


def _warnings(reports: list[StoredReport]) -> Table:
    """A system's failure is told once, from the last set that shows it."""
    notes = []
    for name in reports[0].scores:
        if failed := [report for report in reports if report.failures[name]]:
            others = f" (also on {', '.join(report.name for report in failed[:-1])})" * (len(failed) > 1)
            notes += [f"{name}, on {failed[-1].name}{others}: {failure}" for failure in failed[-1].failures[name]]
    notes += dict.fromkeys(warning for report in reports for warning in report.warnings)
    return Table(WARNINGS, [], [], notes)
