"""What a report knows of the source's syntax, and the numbers by which it groups the sentences."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fairseq_syntax.evaluation.breakdowns.groups import Measure
from fairseq_syntax.syntax.tree_files.brackets import format_brackets
from fairseq_syntax.syntax.tree_files.formats import Annotation
from fairseq_syntax.syntax.trees.conversion import to_constituency
from fairseq_syntax.syntax.trees.dependency import DependencyTree, depths
from fairseq_syntax.syntax.trees.forest import UNKNOWN_TAG, Forest
from fairseq_syntax.syntax.trees.pruning import best_tree


@dataclass
class Parses:
    """A tree or a forest for each sentence of the test set, or None where there is none."""

    origin: str  # it continues the words "the trees come from"
    annotations: Sequence[Any]
    scored: bool = False

    @property
    def are_dependencies(self) -> bool:
        return any(isinstance(annotation, DependencyTree) for annotation in self.annotations)

    def tree(self, index: int) -> Annotation | None:
        """Return a sentence's tree, which is the best one of a forest. An empty line or a failed parse has none."""
        annotation = self.annotations[index]
        if isinstance(annotation, Forest):
            return best_tree(annotation) if annotation.edges and not _stands_for_failure(annotation) else None
        return annotation if annotation and annotation.words else None

    def trees(self) -> Iterator[Any]:
        return map(self.tree, range(len(self.annotations)))


@dataclass
class SourceSyntax:
    shown: Parses | None = None  # the examples show these trees, and their depth is measured
    dependencies: Parses | None = None
    uncertainty: Measure | None = None
    problem: str = ""  # why a parser could not be used

    def measures(self) -> tuple[list[Measure], list[str]]:
        """Return the measures that can be had, and a note for each of the others."""
        candidates = (
            ("tree depth", self.shown and _depth(self.shown), "trees"),
            ("longest dependency", self.dependencies and _longest_dependency(self.dependencies), "dependency trees"),
            ("parser uncertainty", self.uncertainty, "scored forests or a dependency parser from train-parser"),
        )
        measures, notes = [], []
        for name, measure, needed in candidates:
            if measure and any(value is not None for value in measure.values):
                measures.append(measure)
            else:
                notes.append(f"There is no breakdown by {name}, because that needs {needed}.")
        return measures, notes + [self.problem] * bool(notes and self.problem)


def as_brackets(tree: Annotation) -> str:
    """Write a tree on one line. A word with dependents becomes a phrase that is named after its relation."""
    return format_brackets(to_constituency(tree) if isinstance(tree, DependencyTree) else tree)


def uncertainty_measure(description: str, probabilities: Sequence[Sequence[float]]) -> Measure:
    """Measure how far the probabilities of each sentence's decisions fall short of 1, on average and in percent."""
    values = [round(100 * (1 - statistics.fmean(sentence))) if sentence else None for sentence in probabilities]
    return Measure("parser uncertainty (%)", description, values)


def forest_uncertainty(parses: Parses) -> Measure:
    description = (
        "Uncertainty is one minus the mean posterior probability of the hyperedges in a sentence's best tree, "
        f"by the scores of {parses.origin}."
    )
    edges = ([edge for edge in tree.edges if edge.tails] if tree else [] for tree in parses.trees())
    return uncertainty_measure(description, [[math.exp(min(edge.score, 0)) for edge in tree] for tree in edges])


def _depth(parses: Parses) -> Measure:
    if parses.are_dependencies:
        values = [tree and max(depths(tree.heads)) for tree in parses.trees()]
        path = "words on the longest path down from the root of a dependency tree"
    else:
        values = [tree and _phrase_depth(tree) for tree in parses.trees()]
        path = "phrases, with the root, above the deepest word of a constituency tree"
    return Measure("tree depth", f"Depth is the number of {path}. The trees come from {parses.origin}.", values)


def _phrase_depth(tree: Forest) -> int:
    heights: dict[int, int] = {}
    for edge in tree.edges:  # tails come before their heads
        heights[edge.head] = max((heights[tail] + 1 for tail in edge.tails), default=0)
    return heights[tree.root]


def _longest_dependency(parses: Parses) -> Measure:
    def longest(tree: DependencyTree) -> int:
        # Punctuation is left out, or the arc to the full stop would measure only the sentence's length.
        arcs = enumerate(zip(tree.words, tree.heads, strict=True), 1)
        return max((abs(head - at) for at, (word, head) in arcs if head and any(map(str.isalnum, word))), default=0)

    description = (
        "This is the greatest distance in words between a word and its head, leaving out punctuation. "
        f"The trees come from {parses.origin}."
    )
    return Measure("longest dependency", description, [tree and longest(tree) for tree in parses.trees()])


def _stands_for_failure(forest: Forest) -> bool:
    """A data-bin stores a failed parse as untagged words under one root. Its labels may be unknown to the layer."""
    untagged = all(node.label in (UNKNOWN_TAG, "<unknown>") for node in forest.nodes[:-1])
    return untagged and len(forest.nodes) == len(forest.words) + 1 and not any(edge.score for edge in forest.edges)
