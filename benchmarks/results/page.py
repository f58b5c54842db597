"""The tables and plots of docs/results.md and the README. Each table stands between two comments that name it."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import sacrebleu

from benchmarks.results.rows import Row, counts
from fairseq_syntax.evaluation import plots
from fairseq_syntax.evaluation.formats import markdown_table
from fairseq_syntax.evaluation.lengths import length_groups
from fairseq_syntax.evaluation.metrics import Metric
from fairseq_syntax.evaluation.report import Comparison, Report, SystemResult
from fairseq_syntax.evaluation.significance import Scored
from fairseq_syntax.evaluation.summary import format_difference
from fairseq_syntax.evaluation.tables import Table, format_score

ROOT = Path(__file__).parents[2]
SLOT = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
NAMES = ("_name", "syntax_layer")  # keys of a config that are names, not tuned settings
SPLITS, NOT_RUN = ("valid", "test"), "not run"
# A system, what it is compared with, and the gain that was published for that.
CLAIMS = [
    ("baseline", "stock", ""),
    ("sawr", "baseline", "+1.74 zh-en, +0.80 en-vi"),
    ("sawr-untrained", "baseline", ""),
    ("sawr", "sawr-untrained", ""),
    ("tree_gru", "baseline", "+1.32 zh-en, +0.22 en-vi"),
    ("tree_gru", "tree_gru-random", ""),
    ("tree_linear", "baseline", "+1.23 zh-en, +0.64 en-vi"),
    ("forest_soa", "baseline", "+5.07 en-ja"),
    ("forest_soa", "forest_soa-random", ""),
    ("forest_soa-1best", "baseline", "+2.32 en-ja"),
    ("forest_soa", "forest_soa-1best", "+2.75 en-ja"),
    ("sawr-x3", "baseline-x3", "+1.36 zh-en"),
    ("hybrid", "baseline-x3", "+1.86 zh-en"),
    ("transformer sawr", "transformer baseline", "+1.04 zh-en"),
    ("distilbert sawr", "baseline", ""),
    ("distilbert sawr", "sawr", ""),
    ("syntax_factors", "baseline", ""),
    ("tree_to_sequence", "baseline", ""),
    ("sawr_tree_linear", "baseline", ""),
    ("sawr_tree_linear", "sawr", ""),
]
# The README shows each main method of the two papers against the baseline, and SAWR against its control.
HEADLINE = [
    ("sawr", "baseline"),
    ("sawr", "sawr-untrained"),
    ("tree_gru", "baseline"),
    ("tree_linear", "baseline"),
    ("forest_soa", "baseline"),
]


class Results:
    def __init__(self, rows: list[Row]) -> None:
        self.trials = [row for row in rows if row["name"].startswith("trial")]
        self.runs: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            if row not in self.trials:
                context = [row["corpus"].removesuffix("-small"), row["name"]]
                self.runs[" ".join([*(c for c in context if c not in ("tanaka", "lstm")), row["system"]])].append(row)
        bleu = Metric("BLEU", sacrebleu.BLEU())
        self.scored = {
            (name, split): Scored(bleu, np.stack([counts(row, split)[:, 1:] for row in runs]))
            for name, runs in self.runs.items()
            for split in SPLITS
        }
        self.claims = [claim for claim in CLAIMS if set(claim[:2]) <= self.runs.keys()]

    def scores(self) -> Table:
        rows = []
        for name, runs in self.runs.items():
            bleu = [format_score(self.scored[name, split].score) for split in SPLITS]
            rows.append([name, str(len(runs)), *bleu, _minutes(runs)])
        return Table("", ["System", "Seeds", "Dev BLEU", "Test BLEU", "Minutes to train"], rows)

    def differences(self) -> Table:
        rows = [
            [ours, theirs, *(self._difference(ours, theirs, split) for split in SPLITS), published]
            for ours, theirs, published in CLAIMS
        ]
        return Table("", ["System", "Against", "Dev", "Test", "Published"], rows)

    def headline(self) -> Table:
        rows = []
        for ours, theirs in (pair for pair in HEADLINE if set(pair) <= self.runs.keys()):
            scores = [self.scored[name, "test"].score.mean for name in (ours, theirs)]
            systems = [f"{name} ({score:.2f})" for name, score in zip((ours, theirs), scores, strict=True)]
            rows.append([*systems, *(self._difference(ours, theirs, split) for split in SPLITS)])
        return Table("", ["System (test BLEU)", "Against", "Gain on dev", "Gain on test"], rows)

    def _difference(self, ours: str, theirs: str, split: str) -> str:
        if not {ours, theirs} <= self.runs.keys():
            return NOT_RUN
        return format_difference(self.scored[ours, split].minus(self.scored[theirs, split]))

    def tuning(self) -> Table:
        """List each trial with its learning rate, and the settings in which its architecture's trials differ."""
        groups = defaultdict(list)
        for row in self.trials:
            settings = {
                key: value for group in row["config"].values() for key, value in group.items() if key not in NAMES
            }
            groups[row["config"]["model"]["_name"]].append((row, settings))
        rows = []
        for arch, trials in groups.items():
            varied = [key for key in trials[0][1] if len({str(settings.get(key)) for _, settings in trials}) > 1]
            for row, settings in trials:
                changed = ", ".join(f"{key} {np.squeeze(settings[key])}" for key in dict.fromkeys(["lr", *varied]))
                rows.append([arch, changed, f"{min(row['dev_losses']):.3f}", f"{row['scores']['valid']['BLEU']:.2f}"])
        return Table("", ["Architecture", "Settings", "Dev loss", "Dev BLEU"], rows)

    def report(self, split: str, names: list[str]) -> Report:
        groups = length_groups(counts(self.runs[names[0]][0], split)[:, 0].astype(int))
        systems = [
            SystemResult(name, [], {}, {label: self.scored[name, split].mean_on(of) for label, of in groups.items()})
            for name in names
        ]
        comparisons = [
            Comparison(ours, theirs, {"BLEU": self.scored[ours, split].minus(self.scored[theirs, split])})
            for ours, theirs, _ in self.claims
        ]
        return Report("", 0, {}, {label: len(of) for label, of in groups.items()}, systems, comparisons)


def _minutes(runs: list[Row]) -> str:
    """Give the mean training time of the runs, separately for each instruction set that they used."""
    seconds = defaultdict(list)
    for row in runs:
        if "seconds" in row:
            seconds[row["hardware"]["instructions"]].append(row["seconds"]["processor"])
    return ", ".join(f"{np.mean(times) / 60:.0f} on {instructions}" for instructions, times in seconds.items())


def filled(text: str, results: Results) -> str:
    return SLOT.sub(lambda slot: slot[1] + markdown_table(getattr(results, slot[2])()) + slot[3], text)


def write_pages(results: Results) -> None:
    for path in (ROOT / "docs" / "results.md", ROOT / "README.md"):
        path.write_text(filled(path.read_text(encoding="utf-8"), results), encoding="utf-8")
    if results.claims:
        report = results.report("test", [name for name in ("baseline", "sawr", "forest_soa") if name in results.runs])
        for name, plot in (("differences", plots.plot_differences), ("lengths", plots.plot_lengths)):
            (ROOT / "docs" / "pictures" / f"{name}.svg").write_text(plot(report), encoding="utf-8")
