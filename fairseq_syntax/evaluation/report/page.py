"""The report as one HTML page, which has no scripts and loads nothing."""

import re
from importlib.resources import files

import jinja2
from markupsafe import Markup

from fairseq_syntax.corpus.text.words import Sentence
from fairseq_syntax.evaluation.breakdowns.trees import Trees
from fairseq_syntax.evaluation.inputs.attention import heat_map
from fairseq_syntax.evaluation.inputs.outputs import Output
from fairseq_syntax.evaluation.report import plots, tables
from fairseq_syntax.evaluation.report.answer import ANSWER
from fairseq_syntax.evaluation.report.findings import Report
from fairseq_syntax.evaluation.report.formats import printable
from fairseq_syntax.evaluation.report.system_tables import CURVES
from fairseq_syntax.syntax.display.svg import draw_tree
from fairseq_syntax.syntax.trees.forest import Forest
from fairseq_syntax.syntax.trees.pruning import best_tree

SCRIPTS = {"ja": "[\u3041-\u30fa]", "ko": "[\uac00-\ud7a3]", "zh": "[\u4e00-\u9fff]"}  # Japanese has ideographs too


def as_html(report: Report, outputs: dict[str, Output], sentences: list[Sentence], trees: Trees) -> str:
    """`outputs` gives the examples their heat maps, and `trees` their source trees."""
    drawn = _plots(report)
    sections = {table.title: table for table in tables.report_tables(report, False)}
    answer, warnings = sections.pop(ANSWER, None), sections.pop(tables.WARNINGS, None)
    scores = sections.pop(tables.score_table(report).title)
    has_parsers = any(system.parser_score is not None for system in report.systems)
    examples = []
    for example in report.examples:
        index = example.line - 1
        maps = {name: heat_map(output, index, " ".join(sentences[index].tokens)) for name, output in outputs.items()}
        source = trees.get(index)
        tree = Markup(draw_tree(best_tree(source) if isinstance(source, Forest) and source.edges else source))
        examples.append((example, tree, {name: found for name, found in maps.items() if found}))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["printable"] = printable
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        report=report,
        answer=answer,
        warnings=warnings,
        scores=scores,
        difference_plot=Markup(plots.plot_differences(report)) if report.comparisons else "",
        curve_plot=Markup(plots.plot_curves(report)) if CURVES in sections else "",
        folded=[(table, Markup(drawn.get(title, ""))) for title, table in sections.items()],
        parser_plot=Markup(plots.plot_parsers(report)) if has_parsers else "",
        examples=examples,
        source_language=_language([example.source for example in report.examples]),
        target_language=_language([example.references[0] for example in report.examples]),
    )


def _plots(report: Report) -> dict[str, str]:
    """Draw the plots of the folded sections, and return each under the title of the table that it belongs to."""
    drawn = {tables.length_table(report).title: plots.plot_lengths(report)}
    if report.comparisons:
        for breakdown in report.breakdowns:
            drawn[tables.breakdown_table(breakdown).title] = plots.plot_breakdown(report, breakdown)
    return drawn


def _language(lines: list[str]) -> str:
    """A browser must be told Japanese from Chinese, because the two draw the same characters differently."""
    for language, script in SCRIPTS.items():
        if sum(bool(re.search(script, line)) for line in lines) > len(lines) / 2:
            return language
    return ""
