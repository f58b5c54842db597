"""A report's plots, as SVG whose labels stay text."""

import io
import math
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fairseq_syntax.evaluation.breakdowns.groups import Breakdown, GroupDifferences
from fairseq_syntax.evaluation.report.findings import Report
from fairseq_syntax.evaluation.report.formats import printable
from fairseq_syntax.evaluation.report.table import qualified
from fairseq_syntax.evaluation.scoring.significance import NO_VERDICT

STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "fairseq-syntax",  # so that equal reports give equal files
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
VERDICT_COLOURS = {"better": "#1a7f4b", "worse": "#c0392b", "not significant": "#6b7480", NO_VERDICT: "#6b7480"}
MARKERS = "osD^vPX"
PANELS_IN_ROW = 4
MOST_MARKERS = 12  # on a learning curve
EARLY_PART = 0.15  # of a training, whose losses may lie above the plot


def plot_differences(report: Report) -> str:
    """Plot each comparison's difference in BLEU, with its interval."""

    def draw(axes: Axes) -> None:
        for row, comparison in enumerate(report.comparisons):
            difference = comparison.differences["BLEU"]
            colour = VERDICT_COLOURS[difference.verdict]
            axes.plot([difference.low, difference.high], [row, row], color=colour)
            axes.plot(difference.value, row, "o", color=colour)
        labels = [printable(qualified(f"{c.system} − {c.against}", c.differences["BLEU"])) for c in report.comparisons]
        axes.set_yticks(range(len(labels)), labels)
        axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel="Difference in BLEU, with its 95% interval")
        axes.axvline(0, color="black", linewidth=0.8)

    return _svg(draw, 0.9 + 0.3 * len(report.comparisons))


def plot_curves(report: Report) -> str:
    """Plot the training loss and the dev loss by update, with a colour for each system and a line for each seed."""
    controls = {system.details.control for system in report.systems}

    def draw(figure: Figure) -> None:
        training, dev = figure.subplots(1, 2, sharex=True)
        figure.subplots_adjust(wspace=0.16)
        legend = {}
        for index, system in enumerate(report.systems):
            style: dict[str, Any] = {"color": f"C{index}", "linestyle": "--" if system.name in controls else "-"}
            for curve in system.details.curves:
                for axes, points in ((training, curve.training), (dev, curve.dev)):
                    marker = MARKERS[index % len(MARKERS)] * (len(points) <= MOST_MARKERS)
                    updates, losses = [x for x, _ in points], [y for _, y in points]
                    (legend[system.name],) = axes.plot(updates, losses, marker=marker, ms=3, linewidth=1, **style)
        for axes, title in ((training, "Training loss"), (dev, "Dev loss")):
            axes.set(xlabel="Update", title=title, xlim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            _cut_off_the_start(axes)
        training.set_ylabel("Bits for each token")
        dev.legend(legend.values(), map(printable, legend), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

    return figure_as_svg(draw, 11.5, max(3.2, 0.24 * len(report.systems)))


def _cut_off_the_start(axes: Axes) -> None:
    """The first losses are so high that they would flatten the part in which the systems differ."""
    lines = [np.asarray(line.get_xydata()) for line in axes.lines]  # each [points, 2]
    late = [loss for line in lines for update, loss in line if update >= EARLY_PART * line[-1, 0]]
    if late and (span := max(late) - min(late)):
        axes.set_ylim(min(late) - span / 20, max(late) + span / 10)


def plot_lengths(report: Report) -> str:
    """Plot each system's BLEU against the length of the source."""

    def draw(axes: Axes) -> None:
        lines = [
            axes.plot(list(system.bleu_by_length.values()), marker=MARKERS[index % len(MARKERS)])[0]
            for index, system in enumerate(report.systems)
        ]
        axes.set_xticks(range(len(report.lengths)), [f"{label}\n({count})" for label, count in report.lengths.items()])
        axes.set(xlabel=f"Source {report.length_unit} (sentences)", ylabel="BLEU")
        names = [printable(system.name) for system in report.systems]
        axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

    return _svg(draw, max(3.4, 0.24 * len(report.systems)))


def plot_breakdown(report: Report, breakdown: Breakdown) -> str:
    """Give each comparison a small panel of its own, so that no number of systems can crowd the plot."""
    pairs = breakdown.differences
    rows = math.ceil(len(pairs) / PANELS_IN_ROW)
    columns = math.ceil(len(pairs) / rows)
    failed = {system.name for system in report.systems if system.failures}

    def draw(figure: Figure) -> None:
        grid = figure.add_gridspec(rows, columns, hspace=0.8, wspace=0.22)
        shared = None
        for place, pair in enumerate(pairs):
            apart = bool(failed & {pair.system, pair.against})  # on one scale, it would flatten all the others
            axes = figure.add_subplot(grid[place], sharey=None if apart else shared)
            shared = shared if apart else shared or axes
            _draw_groups(axes, breakdown, pair)
            title = f"{pair.system}\n− {pair.against}" + " (own scale)" * (apart and len(pairs) > 1)
            axes.set_title("\n".join(map(printable, title.rsplit("\n", 1))), fontsize=9, loc="left")
            if place % columns == 0:
                axes.set_ylabel("Difference in BLEU", fontsize=9)
            if place >= len(pairs) - columns:
                axes.set_xlabel(breakdown.measure.capitalize(), fontsize=9)

    return figure_as_svg(draw, 3.7 * columns, 2.6 * rows - 0.7)


def _draw_groups(axes: Axes, breakdown: Breakdown, pair: GroupDifferences) -> None:
    gains = [breakdown.gain(pair, group) for group in pair.groups]
    axes.axhline(0, color="black", linewidth=0.8)
    axes.plot(gains, color="#c5cbd3", linewidth=1)
    for place, (gain, difference) in enumerate(zip(gains, pair.groups.values(), strict=True)):
        colour = VERDICT_COLOURS[difference.verdict if difference else "not significant"]
        if difference:
            axes.plot([place, place], [difference.low, difference.high], color=colour)
        axes.plot(place, gain, "o", color=colour, markersize=5, markerfacecolor=colour if difference else "white")
    axes.set_xticks(range(len(gains)), list(pair.groups))
    axes.set_xlim(-0.5, len(gains) - 0.5)
    axes.tick_params(labelsize=8)


def plot_parsers(report: Report) -> str:
    """Plot each system's BLEU against the score of its parser."""

    def draw(axes: Axes) -> None:
        for system in report.systems:
            if system.parser_score is not None:
                bleu = system.scores["BLEU"]
                axes.errorbar(system.parser_score, bleu.mean, bleu.spread, fmt="o", label=printable(system.name))
        baseline = report.systems[0]
        axes.axhline(baseline.scores["BLEU"].mean, color="grey", linestyle="--", label=printable(baseline.name))
        axes.set(xlabel="The parser's score", ylabel="BLEU")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

    return _svg(draw, 3.2)


def _svg(draw: Callable[[Axes], None], height: float) -> str:
    return figure_as_svg(lambda figure: draw(figure.subplots()), 7, height)


def figure_as_svg(draw: Callable[[Figure], None], width: float, height: float) -> str:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure, out = Figure((width, height)), io.StringIO()
        draw(figure)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(out, format="svg", bbox_inches="tight", metadata=metadata)
    return out.getvalue()[out.getvalue().index("<svg") :]
