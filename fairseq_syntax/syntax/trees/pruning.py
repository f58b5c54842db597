"""Pruning forests by margin and by length. Here a tree scores the sum of its hyperedges' scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fairseq_syntax.syntax.trees.forest import ROOT, Forest, in_visiting_order

FOREST_MARGIN = 3.0  # for a parser's forests; a wider one adds many symbols and few better trees
MAX_SYMBOLS = 300
# Scores are compared as multiples of 1 / GRID. Their sums are then exact, so the hyperedges
# that share a best tree tie exactly, and stay or go together.
GRID = 2.0**24


@dataclass(frozen=True)
class Pruning:
    """Keep a hyperedge if its gap, the best tree's lead over the best tree through it, is at most `margin`."""

    margin: float = math.inf
    max_symbols: int = MAX_SYMBOLS

    @property
    def bound(self) -> float:
        """The smallest gap that the margin excludes."""
        return math.nextafter(self.margin, math.inf)

    def fitting_bound(self, symbol_gaps: Sequence[float]) -> float:
        """Return the smallest gap that must be pruned, so that symbols with these gaps fit the limit."""
        return sorted(symbol_gaps)[self.max_symbols] if len(symbol_gaps) > self.max_symbols else math.inf


def _best_below(forest: Forest, scores: Sequence[float]) -> tuple[list[float], list[float]]:
    """Score the best subtree under each node and each hyperedge of a forest that is in visiting order."""
    of_node = [-math.inf] * len(forest.nodes)
    of_edge = []
    for edge, score in zip(forest.edges, scores, strict=True):
        of_edge.append(round(score * GRID) / GRID + sum(of_node[tail] for tail in edge.tails))
        of_node[edge.head] = max(of_node[edge.head], of_edge[-1])
    return of_node, of_edge


def best_tree(forest: Forest) -> Forest:
    """Return the forest's best tree. Among equally good hyperedges the first wins."""
    forest = in_visiting_order(forest)
    of_node, of_edge = _best_below(forest, [edge.score for edge in forest.edges])
    best = {}
    for edge, score in zip(forest.edges, of_edge, strict=True):
        if edge.head not in best and score == of_node[edge.head]:
            best[edge.head] = edge
    return in_visiting_order(Forest(forest.words, forest.nodes, list(best.values())))


def rooted_best_tree(forest: Forest) -> Forest:
    """Return the best tree under a ROOT node, which a forest file need not have."""
    tree = best_tree(forest)
    if tree.edges and tree.nodes[tree.root].label != ROOT:
        tree.add_phrase(ROOT, [tree.root])
    return tree


def prune(forest: Forest, pruning: Pruning) -> tuple[Forest, bool]:
    """Return the pruned forest in visiting order, and whether the length limit tightened the margin."""
    forest = in_visiting_order(forest)
    if not forest.edges:
        return forest, False
    of_node, of_edge = _best_below(forest, [edge.score for edge in forest.edges])
    node_gaps = [math.inf] * (len(forest.nodes) - 1) + [0.0]
    edge_gaps = [0.0] * len(forest.edges)
    for index in reversed(range(len(forest.edges))):
        head, tails, _ = forest.edges[index]
        edge_gaps[index] = node_gaps[head] + of_node[head] - of_edge[index]
        for tail in tails:
            node_gaps[tail] = min(node_gaps[tail], edge_gaps[index])
    edges = list(zip(forest.edges, edge_gaps, strict=True))
    bound = min(pruning.bound, pruning.fitting_bound(node_gaps + [gap for edge, gap in edges if edge.tails]))
    if bound <= 0:
        return best_tree(forest), True
    kept = Forest(forest.words, forest.nodes, [edge for edge, gap in edges if gap < bound])
    return in_visiting_order(kept), bound < pruning.bound
