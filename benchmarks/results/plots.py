"""The plots that docs/results.md can show. Each point is a system's gain in test BLEU over its baseline."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.results.studies import BASELINE, BY_LENGTH, CONTROLS, STUDIES
from fairseq_syntax.evaluation.report.plots import MARKERS, figure_as_svg
from fairseq_syntax.evaluation.scoring.significance import Difference

GROUP_WIDTH = 0.6  # the part of the space between two ticks over which the systems are spread


def gain_by_length() -> str:
    """One panel for each corpus."""

    def draw(figure: Figure) -> None:
        styles: dict[str, str] = {}
        panels = figure.subplots(len(BY_LENGTH), squeeze=False, gridspec_kw={"hspace": 0.7})[:, 0]
        for axes, (title, (name, edges)) in zip(panels, BY_LENGTH.items(), strict=True):
            study = STUDIES[name]
            groups = study.length_groups(edges)
            gains = {
                system: [study.gain_on((system, BASELINE), sentences) for sentences in groups.values()]
                for system in study.runs
                if system != BASELINE and not system.endswith(CONTROLS)
            }
            ticks = [f"{words}\n({len(sentences):,})" for words, sentences in groups.items()]
            _draw_gains(axes, gains, ticks, styles)
            axes.set_title(title, loc="left", fontsize=10)
        panels[-1].set_xlabel("Words in the source (sentences)")

    return figure_as_svg(draw, 7, 3 * len(BY_LENGTH))


def _draw_gains(axes: Axes, gains: dict[str, list[Difference]], ticks: Sequence[str], styles: dict[str, str]) -> None:
    """`gains` has one difference for each tick. New systems are added to `styles`, so panels can share their looks."""
    axes.axhline(0, color="black", linewidth=0.8)
    for index, (system, differences) in enumerate(gains.items()):
        places = np.arange(len(ticks)) + GROUP_WIDTH * ((index + 0.5) / len(gains) - 0.5)
        style = styles.setdefault(system, f"C{len(styles)}{MARKERS[len(styles) % len(MARKERS)]}")  # colour and marker
        (points,) = axes.plot(places, [gain.value for gain in differences], style, label=system)
        lows, highs = [gain.low for gain in differences], [gain.high for gain in differences]
        axes.vlines(places, lows, highs, color=points.get_color(), linewidth=1)
    axes.set_xticks(range(len(ticks)), ticks)
    axes.set(xlim=(-0.5, len(ticks) - 0.5), ylabel="BLEU over the baseline")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


PLOTS = {"gain_by_length": gain_by_length}
