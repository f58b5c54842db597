"""A report as tables, which every format prints."""

from collections.abc import Iterable, Sequence

from fairseq_syntax.evaluation.breakdowns.groups import SMALLEST_GROUP, Breakdown
from fairseq_syntax.evaluation.report.answer import Findings, answer_table
from fairseq_syntax.evaluation.report.findings import Report
from fairseq_syntax.evaluation.report.system_tables import corpus_table, curve_table, system_table, trial_table
from fairseq_syntax.evaluation.report.table import (
    Table,
    difference_cells,
    digits_of,
    format_difference,
    format_score,
    format_share,
    qualified,
)
from fairseq_syntax.evaluation.scoring.power import POWER, SMALL_DIFFERENCE, Power
from fairseq_syntax.evaluation.scoring.reliance import Reliance
from fairseq_syntax.evaluation.scoring.significance import LEVEL, NO_VERDICT, RESAMPLES, Difference

ONE_SEED = "With one seed, an interval leaves out luck in training, so another seed may give another verdict."
BORROWED = "A system with one seed is taken to vary between seeds as much as the system that it is compared with."
FAILED = "A system that seems to have failed to learn gets no verdict, and neither does one that is compared with it."
WARNINGS = "Warnings"
RELIANCE_VERDICTS = {"worse": "relies on syntax", "better": "better with the control"}


def answer_of(report: Report) -> Table:
    differences = {(c.system, c.against): c.differences["BLEU"] for c in report.comparisons}
    findings = Findings(f"{report.sentences:,} sentences", differences)
    details = {system.name: system.details for system in report.systems}
    seeds = {system.name: len(system.files) for system in report.systems}
    dev_bleu = {name: known.dev_bleu for name, known in details.items() if known.dev_bleu is not None}
    return answer_table(details, seeds, findings, dev_bleu, has_warnings=not warning_table(report).is_empty)


def warning_table(report: Report) -> Table:
    notes = [
        f"{system.name}: {warning}"
        for system in report.systems
        for warning in (*system.failures, *system.details.warnings)
    ]
    return Table(WARNINGS, [], [], notes + report.warnings)


def score_table(report: Report) -> Table:
    parsers = any(system.parser_score is not None for system in report.systems)
    rows = [
        [system.name, str(len(system.files))]
        + [format_score(score, digits_of(metric)) for metric, score in system.scores.items()]
        + ["" if system.parser_score is None else f"{system.parser_score:.2f}"] * parsers
        + ["" if system.length_ratio is None else f"{system.length_ratio:.3f}"]
        for system in report.systems
    ]
    several = any(len(system.files) > 1 for system in report.systems)
    notes = ["Each score is the mean over the seeds, ± their standard deviation."] * several
    notes.append("The length ratio is the length of the translations over that of the references.")
    if (seen := report.sources_in_training) is not None:
        notes.append(f"The training text has {training_overlap(seen, report.sentences)}.")
    notes += report.scoring_notes
    notes += [f"{metric}: {signature}" for metric, signature in report.signatures.items()]
    header = ["System", "Seeds", *report.signatures] + ["Parser"] * parsers + ["Length ratio"]
    return Table(f"Scores on {report.sentences} sentences", header, rows, notes)


def training_overlap(seen: int, sentences: int) -> str:
    return f"{seen} of the {sentences} source sentences ({format_share(seen / sentences)})"


def difference_table(report: Report) -> Table:
    rows = [
        [c.system, c.against, metric, *difference_cells(found, metric), qualified(found.verdict, found)]
        for metric in report.signatures
        for c in report.comparisons
        if (found := c.differences[metric])
    ]
    notes = [
        f"The intervals come from {RESAMPLES} paired resamples and from the spread of the seeds. "
        "They are not corrected for the number of tests."
    ]
    seeds = {system.name: len(system.files) for system in report.systems}
    notes += verdict_notes((c.differences["BLEU"], min(seeds[c.system], seeds[c.against])) for c in report.comparisons)
    return Table(
        "Differences", ["System", "Against", "Metric", "Difference", "95% interval", "p", "Verdict"], rows, notes
    )


def verdict_notes(tested: Iterable[tuple[Difference, int]]) -> list[str]:
    """Explain what limits these differences. Each comes with the seeds of that one of its systems that has fewer."""
    notes = []
    for difference, seeds in tested:
        if seeds == 1:
            notes.append(ONE_SEED if difference.ignores_training_luck else BORROWED)
        if difference.verdict == NO_VERDICT:
            notes.append(FAILED)
    return list(dict.fromkeys(notes))


def power_table(report: Report) -> Table:
    rows = [
        [c.system, c.against, *([f"{c.power.detectable:.2f}", _needs(c.power)] if c.power else ["unknown"] * 2)]
        for c in report.comparisons
    ]
    notes = [
        f"A true difference of the detectable size would be found significant {POWER:.0%} of the time. "
        "A smaller one may well be missed, so a difference that is not significant can still be real."
    ]
    if any(c.power is None for c in report.comparisons):
        notes.append("It is unknown where two systems score alike on every resample, which leaves no noise to measure.")
    if any(c.power and c.power.limited_by_seeds for c in report.comparisons):
        notes.append("Where more seeds are needed, the seeds vary so much that no test set alone would be enough.")
    if any(len(system.files) > 1 for system in report.systems):
        notes.append("A few seeds tell little about the noise of training, so these figures are rough.")
    if any(c.differences["BLEU"].ignores_training_luck for c in report.comparisons):
        notes.append("With one seed the noise of training is unknown, so the true figures are larger than these.")
    header = ["System", "Against", "Detectable BLEU", f"A difference of {SMALL_DIFFERENCE} needs"]
    return Table("What this test set could have detected", header, rows, notes)


def reliance_table(reliances: Sequence[Reliance]) -> Table:
    rows = [
        [
            reliance.system,
            metric,
            f"{reliance.real[metric]:.2f}",
            f"{reliance.control[metric]:.2f}",
            *difference_cells(change, metric),
            format_share(reliance.changed),
            _reliance_verdict(change, reliance.changed),
        ]
        for reliance in reliances
        for metric, change in reliance.changes.items()
    ]
    header = ["System", "Metric", "Real", "Control", "Change", "95% interval", "p", "Changed", "Verdict"]
    note = (
        "The same trained models decoded with their real syntax, and with control syntax in its place. Changed is "
        "the share of their translations that differ. A loss shows that a model uses syntax, not that it gains by it."
    )
    return Table("Reliance on syntax", header, rows, [note])


def _reliance_verdict(change: Difference, changed: float) -> str:
    if not changed and change.verdict != NO_VERDICT:
        return "ignores syntax"
    return qualified(RELIANCE_VERDICTS.get(change.verdict, change.verdict), change)


def length_table(report: Report) -> Table:
    rows = [[system.name, *(f"{bleu:.2f}" for bleu in system.bleu_by_length.values())] for system in report.systems]
    rows.append(["(sentences)", *map(str, report.lengths.values())])
    return Table(f"BLEU by source {report.length_unit}", ["System", *report.lengths], rows)


def breakdown_table(breakdown: Breakdown) -> Table:
    rows = [
        [pair.system, pair.against]
        + [format_difference(d, 1) if d else f"{breakdown.gain(pair, group):+.1f}" for group, d in pair.groups.items()]
        for pair in breakdown.differences
    ]
    rows += [["(sentences)", "", *map(str, breakdown.sentences.values())]] * bool(rows)
    reading = f"Each difference has its 95% interval, and a star marks p < {LEVEL}."
    if min(breakdown.sentences.values()) < SMALLEST_GROUP:
        reading += f" A group of fewer than {SMALLEST_GROUP} sentences is not tested."
    header = ["System", "Against", *breakdown.sentences]
    return Table(f"Differences in BLEU by {breakdown.measure}", header, rows, [breakdown.description, reading])


def caveat_table(report: Report) -> Table:
    notes = [
        "About one group in twenty gets a star by chance. A star in one group and none in the next does not show "
        "that the two differ."
    ]
    if len(report.breakdowns) > 1:
        notes.append("Long sentences tend to have deep trees and long dependencies, so the breakdowns overlap.")
    return Table("Reading the breakdowns", [], [], (notes + report.left_out) * bool(report.comparisons))


def example_table(report: Report) -> Table:
    rows = []
    for example in report.examples:
        rows.append([str(example.line), "source", "", example.source])
        rows += [["", "tree", "", example.tree]] if example.tree else []
        rows += [["", "reference", "", reference] for reference in example.references]
        rows += [["", name, f"{example.bleu[name]:.1f}", text] for name, text in example.translations.items()]
    return Table("Where the systems differ most", ["Line", "", "BLEU", "Sentence"], rows, holds_sentences=True)


def report_tables(report: Report, with_examples: bool) -> list[Table]:
    """Return the tables that have anything to say, in the order in which they are read."""
    tables = [answer_of(report), warning_table(report), score_table(report), difference_table(report)]
    tables += [curve_table({system.name: system.details for system in report.systems}), power_table(report)]
    tables += [reliance_table(report.reliance), corpus_table(report.corpus_counts)]
    tables += [system_table(report), trial_table(report), length_table(report)]
    tables += [*map(breakdown_table, report.breakdowns), caveat_table(report)]
    return [table for table in tables + [example_table(report)] * with_examples if not table.is_empty]


def _needs(power: Power) -> str:
    seeds = f"at least {power.seeds_needed} seeds" if power.seeds_needed else "far more seeds"
    return f"about {power.sentences_needed:,} sentences" + f", and {seeds}" * power.limited_by_seeds
