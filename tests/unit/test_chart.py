"""Posteriors, 1-best trees and pruning against the enumeration of every labelled binary tree."""

import itertools
import math
from collections import defaultdict

import pytest
import torch
from supar.structs import ConstituencyCRF

from fairseq_syntax.syntax.parsers.chart.cky import inside, outside
from fairseq_syntax.syntax.parsers.chart.forests import best_trees, packed_forests
from fairseq_syntax.syntax.parsers.chart.labels import LabelTable
from fairseq_syntax.syntax.parsers.chart.scores import Chart, normalize_labels
from fairseq_syntax.syntax.trees.pruning import Pruning

TAGGED = ([["N"], ["V"], ["S", "VP", "V"], ["VP", "V"]], [[], ["S", "VP"], ["VP"]])
# As in a converted parser: two helpers, which on one word both leave a bare X.
UNTAGGED = ([["X"], ["X"], ["VP", "X"]], [[], [], ["S", "VP"], ["VP"]])
FLAT = ([["N"]], [[], ["S"]])
CASES = [(TAGGED, [4, 1, 3, 2]), (UNTAGGED, [3, 4]), (FLAT, [7, 5])]


def random_chart(labels, lengths, seed, scale=1.0):
    torch.manual_seed(seed)
    words, phrases = map(LabelTable, labels)
    lengths, size = torch.tensor(lengths), max(lengths) + 1
    s_phrase = scale * torch.randn(len(lengths), size, size, len(phrases.chains))
    return Chart(
        scale * torch.randn(len(lengths), size, size),
        (scale * torch.randn(len(lengths), size - 1, len(words.chains))).log_softmax(-1),
        normalize_labels(s_phrase, phrases.is_helper, (torch.arange(len(lengths)), 0, lengths)),
        lengths,
        words,
        phrases,
    )


def derivations(chart, row, start, end):
    """Every labelled binary subtree, as its score, the nodes that it offers its parent, and its hyperedges."""
    if end - start == 1:
        label_scores, below = chart.word_scores[row, start], [(0.0, (), [])]
    else:
        label_scores = chart.phrase_scores[row, start, end]
        below = [
            (left[0] + right[0], left[1] + right[1], left[2] + right[2])
            for split in range(start + 1, end)
            for left, right in itertools.product(
                derivations(chart, row, start, split), derivations(chart, row, split, end)
            )
        ]
    found = []
    for chain, label_score in zip(chart.table(start, end).chains, label_scores.tolist(), strict=True):
        own = chart.s_span[row, start, end].item() + label_score
        for score, tails, edges in below if own > -math.inf else ():
            for cut in reversed(range(len(chain))):
                node = (start, end, chain[cut:])
                tails, edges = (node,), [*edges, (node, tails)]
            found.append((score + own, tails, edges))
    return found


def enumerate_trees(chart, row):
    """Each hyperedge's log posterior and gap, and the best tree."""
    trees = [
        (s, [*edges, ("ROOT", tails)]) for s, tails, edges in derivations(chart, row, 0, chart.lengths[row].item())
    ]
    best_score, best = max(trees, key=lambda tree: tree[0])
    partition = sum(math.exp(score) for score, _ in trees)
    posteriors, gaps = defaultdict(float), defaultdict(lambda: math.inf)
    for score, edges in trees:
        for edge in edges:
            posteriors[edge] += math.exp(score) / partition
            gaps[edge] = min(gaps[edge], best_score - score)
    return {edge: math.log(p) for edge, p in posteriors.items()}, gaps, best


def scored_edges(forest):
    """The forest's hyperedges, with each node named by its span and the rest of its chain."""
    names = []
    for (label, start, end), edges in zip(forest.nodes, forest.incoming(), strict=True):
        rest = names[edges[0].tails[0]][2] if len(edges[0].tails) == 1 else ()
        names.append("ROOT" if label == "ROOT" else (start, end, (label, *rest)))
    assert len(set(names)) == len(names)
    return {(names[head], tuple(names[tail] for tail in tails)): score for head, tails, score in forest.edges}


def count_symbols(edges):
    return len({head for head, _ in edges}) + sum(1 for _, tails in edges if tails)


def sentences(chart):
    return [["w"] * length for length in chart.lengths.tolist()]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("labels", "lengths"), CASES)
def test_chart_equals_enumeration(labels, lengths, seed):
    chart = random_chart(labels, lengths, seed)
    truths = [enumerate_trees(chart, row) for row in range(len(lengths))]
    for tree, (posteriors, _, best) in zip(best_trees(chart, sentences(chart), scored=True), truths, strict=True):
        assert scored_edges(tree) == pytest.approx({edge: posteriors[edge] for edge in best}, abs=1e-5)

    for margin, limit in itertools.product([0, 0.7, 2.5, 1000], [1, 12, 20, 35, 60, 10**6]):
        results = packed_forests(chart, sentences(chart), [Pruning(margin, limit)] * len(lengths))
        for (forest, tightened), (posteriors, gaps, best) in zip(results, truths, strict=True):
            kept = [edge for edge in gaps if gaps[edge] <= margin]
            assert tightened == (count_symbols(kept) > limit)
            while kept and count_symbols(kept) > limit:
                worst = max(gaps[edge] for edge in kept)
                kept = [edge for edge in kept if gaps[edge] < worst - 1e-9]
            assert scored_edges(forest) == pytest.approx({edge: posteriors[edge] for edge in kept or best}, abs=1e-5)
            assert all(a.score >= b.score for edges in forest.incoming() for a, b in itertools.pairwise(edges))


def test_when_all_trees_tie_one_is_kept():
    chart = random_chart(TAGGED, [40], seed=0, scale=0)
    ((forest, tightened),) = packed_forests(chart, sentences(chart), [Pruning(5, 300)])
    assert tightened
    assert forest == best_trees(chart, sentences(chart), scored=True)[0]


def test_countless_binarizations_of_one_flat_phrase_are_one_hyperedge():
    chart = random_chart(FLAT, [40], seed=0, scale=0.01)
    chart.phrase_scores[..., 1] -= 30
    chart.phrase_scores[0, 0, 40, 1] = 0
    ((forest, tightened),) = packed_forests(chart, sentences(chart), [Pruning(5, 300)])
    assert not tightened
    assert [len(edge.tails) for edge in forest.edges if edge.tails] == [40, 1]


def test_span_posteriors_equal_supars():
    s_span, lengths = torch.randn(2, 9, 9, generator=torch.Generator().manual_seed(0)), torch.tensor([8, 5])
    inner = inside(s_span)
    expected = ConstituencyCRF(s_span.clone(), lengths).marginals
    torch.testing.assert_close((inner + outside(s_span, inner, lengths)).exp(), expected)
