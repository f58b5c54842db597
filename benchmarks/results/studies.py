"""A study is the runs that answer one question of docs/results.md. This file lists them, and scores their systems."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import sacrebleu

from benchmarks.results.rows import DEV, WITHOUT_SYNTAX, WORDS, Row, load_rows, statistics
from fairseq_syntax.evaluation.breakdowns.lengths import length_groups
from fairseq_syntax.evaluation.scoring.metrics import MeanMetric, Metric
from fairseq_syntax.evaluation.scoring.significance import Difference, Scored

BASELINE, CONTROLS = "baseline", ("-untrained", "-random", "-surface")
BLEU = Metric("BLEU", sacrebleu.BLEU())
METRICS = {"BLEU": BLEU, WITHOUT_SYNTAX: BLEU, "RIBES": MeanMetric("RIBES", ""), "Exact": MeanMetric("Exact", "")}
Sets = tuple[str, ...]  # sets of sentences that are scored as one
Claim = tuple[str, str]  # a system, and what it is compared with


@dataclass
class Study:
    folders: dict[str, str]  # the folders of its rows, each with what goes before the names of its systems
    order: str  # of the methods in its tables; those that are not named here are left out
    metric: str = "BLEU"
    dev: Sets = (DEV,)
    test: Sets = ("test",)
    published: dict[Claim, str] = field(default_factory=dict)  # these claims are tested beside the usual ones
    further_claims: Sequence[Claim] = ()  # and so are these, which no paper has a figure for
    _scored: dict[tuple[str, Sets, str], Scored] = field(default_factory=dict)

    @cached_property
    def rows(self) -> dict[str, list[Row]]:
        """By system, with the trials."""
        found = defaultdict(list)
        for folder, prefix in self.folders.items():
            for row in load_rows(folder):
                found[prefix + row["system"]].append(row)
        methods = self.order.split(",")
        return {name: found[name] for method in methods for name in sorted(found) if _without_control(name) == method}

    @cached_property
    def runs(self) -> dict[str, list[Row]]:
        """By system, the seeds that have decoded the test sets."""
        runs = {name: [row for row in rows if self.test[0] in row["scores"]] for name, rows in self.rows.items()}
        return {name: rows for name, rows in runs.items() if rows}

    @property
    def claims(self) -> list[Claim]:
        """Each method against the baseline and its control. Other systems have only the claims that are listed."""
        claims = []
        for name in self.runs:
            listed = [theirs for ours, theirs in [*self.published, *self.further_claims] if ours == name]
            is_own_class = name == BASELINE or name.startswith("transformer ") or "members" in self.runs[name][0]
            usual = [] if is_own_class or name.endswith(CONTROLS) else [BASELINE, *(name + end for end in CONTROLS)]
            claims += [(name, other) for other in dict.fromkeys([*usual, *listed]) if other in self.runs]
        return claims

    def has(self, system: str, metric: str) -> bool:
        return all(metric in row["scores"][name] for row in self.runs[system] for name in self.test)

    def scored(self, system: str, sets: Sets, metric: str = "") -> Scored:
        key = (system, sets, metric := metric or self.metric)
        if key not in self._scored:
            self._scored[key] = Scored(METRICS[metric], self._statistics(system, sets, metric))
        return self._scored[key]

    def gain(self, claim: Claim, sets: Sets, metric: str = "") -> Difference:
        return self.scored(claim[0], sets, metric).minus(self.scored(claim[1], sets, metric))

    def reliance(self, system: str) -> Difference:
        """What its BLEU on test changes by when the same models are given control syntax."""
        return self.scored(system, self.test, WITHOUT_SYNTAX).minus(self.scored(system, self.test, "BLEU"), True)

    def length_ratio(self, system: str) -> float:
        """The words of its test translations for each word of the references. Below 1, BLEU has a penalty."""
        translated, reference = self._statistics(system, self.test, "BLEU").sum((0, 1))[:2]
        return translated / reference

    def length_groups(self, edges: Sequence[int]) -> dict[str, np.ndarray]:
        """The test sentences, by ranges of their sources' words. An edge is the last length of its range."""
        return length_groups(statistics(self.runs[BASELINE][0], self.test, WORDS)[:, 0].astype(int), edges)

    def scored_on(self, system: str, sentences: np.ndarray) -> Scored:
        """BLEU on these test sentences alone."""
        return Scored(BLEU, self._statistics(system, self.test, "BLEU")[:, sentences])

    def gain_on(self, claim: Claim, sentences: np.ndarray) -> Difference:
        return self.scored_on(claim[0], sentences).minus(self.scored_on(claim[1], sentences))

    def _statistics(self, system: str, sets: Sets, metric: str) -> np.ndarray:
        """[seeds, sentences, counts]"""
        return np.stack([statistics(row, sets, metric) for row in self.runs[system]])


def _without_control(system: str) -> str:
    return system.rpartition("-")[0] if system.endswith(CONTROLS) else system


MAIN = "baseline,sawr,sawr-added,tree_gru,tree_gru-added,forest_soa,forest_soa-added,forest_spans"
SAWR_GAIN, TREE_GRU_GAIN = "+1.74 zh-en, +0.80 en-vi", "+1.32 zh-en, +0.22 en-vi"
ONE_BEST_GAIN = "+2.32 en-ja"
STUDIES = {
    "targets": Study(
        {"tanaka_full-small/targets": ""},
        "baseline,tree_targets",
        further_claims=[("tree_targets-surface", BASELINE)],
    ),
    "german_targets": Study({"own-small/targets": ""}, "baseline,tree_targets"),
    "recurrent_targets": Study(
        {"tanaka_full-small/scaled": "", "tanaka_full-small/frequencies": "default "},
        "baseline,tree_targets,default baseline",
    ),
    "other_targets": Study(
        {"tanaka_full-small/targets-trials": ""},
        "baseline,tree_targets,own_class,nearest_head,state_targets,span_targets",
    ),
    "pretrained": Study({"own-small/t5-small": ""}, "base,baseline,tree_targets"),
    "long_forests": Study(
        {"kftt_raw-small/scaled": ""},
        "baseline,forest_soa",
        test=("test", "test-dev"),
        published={("forest_soa", BASELINE): "+5.07 en-ja"},
    ),
    "tanaka": Study(
        {"tanaka_full-small/lstm": "", "tanaka_full-small/distilbert": "distilbert "},
        f"{MAIN},grafted,distilbert sawr-added,distilbert forest_soa-added,distilbert forest_spans",
        published={
            ("sawr", BASELINE): SAWR_GAIN,
            ("sawr-added", BASELINE): SAWR_GAIN,
            ("distilbert sawr-added", BASELINE): SAWR_GAIN,
            ("tree_gru", BASELINE): TREE_GRU_GAIN,
            ("tree_gru-added", BASELINE): TREE_GRU_GAIN,
            ("distilbert forest_soa-added", BASELINE): "+5.07 en-ja",
        },
        further_claims=[("distilbert sawr-added-untrained", BASELINE)],  # DistilBERT with no training as a parser
    ),
    "kftt": Study(
        {"kftt_raw-small/lstm": ""},
        "baseline,sawr,sawr-added,tree_gru-added,forest_soa-added-1best,forest_spans",
        test=("test", "test-dev"),
        published={
            ("sawr", BASELINE): SAWR_GAIN,
            ("sawr-added", BASELINE): SAWR_GAIN,
            ("tree_gru-added", BASELINE): TREE_GRU_GAIN,
            ("forest_soa-added-1best", BASELINE): ONE_BEST_GAIN,
        },
    ),
    "continued": Study(
        {"tanaka_full-small/transformer": "transformer ", "tanaka_full-small/transformer-continued": ""},
        "transformer stock,baseline,sawr,forest_spans",
        further_claims=[(BASELINE, "transformer stock"), ("sawr-untrained", BASELINE)],
    ),
    "chinese": Study(
        {"coursera-small/lstm": ""},
        MAIN,
        published={("sawr", BASELINE): "+1.74", ("sawr-added", BASELINE): "+1.74"},
        further_claims=[("sawr-untrained", BASELINE)],
    ),
    "structural": Study(
        {"structural-small/lstm": "", "structural-small/distilbert": ""},
        f"{MAIN},forest_to_string,grafted",
        metric="Exact",
        dev=("test-newdev",),
        test=("test-new",),
    ),
    "less_data": Study(
        {"tanaka_full-small/10k": "", "tanaka_full-small/10k-distilbert": "distilbert "},
        "baseline,distilbert sawr-added",
        further_claims=[("distilbert sawr-added-untrained", BASELINE)],
    ),
}
# A panel's title: its study, and the edges of its ranges of words.
BY_LENGTH = {"Tanaka": ("tanaka", (7, 10, 15)), "KFTT": ("kftt", (10, 20, 30, 50))}
