import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import dependency_trees, forests

from fairseq_syntax.syntax.tree_files.brackets import format_brackets
from fairseq_syntax.syntax.trees.conversion import projectivize, to_constituency
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import in_visiting_order
from fairseq_syntax.syntax.trees.pruning import Pruning, best_tree, prune


def ancestors(heads, word):
    return [heads[word - 1], *ancestors(heads, heads[word - 1])] if word else []


def nonprojective_arcs(heads):
    return [
        word
        for word, head in enumerate(heads, 1)
        if any(head not in ancestors(heads, other) for other in range(min(word, head) + 1, max(word, head)))
    ]


def test_conversion_of_a_simple_sentence():
    tree = DependencyTree(["John", "has", "a", "dog", "."], [2, 0, 4, 2, 2], ["nsubj", "root", "det", "obj", "punct"])
    expected = "(ROOT (root (nsubj John) (head has) (obj (det a) (head dog)) (punct .)))"
    assert format_brackets(to_constituency(tree)) == expected


@given(dependency_trees())
def test_projectivizing_lifts_the_shortest_arc_first(tree):
    heads = list(tree.heads)
    while arcs := nonprojective_arcs(heads):
        word = min(arcs, key=lambda word: abs(word - heads[word - 1]))
        heads[word - 1] = heads[heads[word - 1] - 1]
    assert projectivize(tree.heads) == heads


@given(dependency_trees())
def test_conversion_keeps_the_words_in_order_under_unbroken_phrases(tree):
    phrases = to_constituency(tree)
    assert phrases.words == tree.words
    assert [phrases.nodes[edge.head].start for edge in phrases.edges if not edge.tails] == list(range(len(tree.words)))
    for head, tails, _ in phrases.edges:
        covered = [word for tail in tails for word in range(*phrases.nodes[tail][1:])]
        assert not tails or covered == list(range(*phrases.nodes[head][1:]))
    assert sorted(node.label for node in phrases.nodes[:-1] if node.label != "head") == sorted(tree.relations)


def all_trees(forest, node):
    for edge in forest.incoming()[node]:
        for parts in itertools.product(*(list(all_trees(forest, tail)) for tail in edge.tails)):
            yield [edge, *itertools.chain(*parts)]


def total(edges):
    return round(sum(edge.score for edge in edges), 5)


@given(forests(), st.sampled_from([0, 0.33, 1.11, math.inf]), st.integers(1, 40))
def test_pruning_equals_enumeration(forest, margin, max_symbols):
    trees = list(all_trees(forest, forest.root))
    best = max(map(total, trees))
    assert total(best_tree(forest).edges) == best
    gaps = {edge: round(best - max(total(tree) for tree in trees if edge in tree), 5) for edge in forest.edges}

    def within(limit):
        return in_visiting_order(
            type(forest)(forest.words, forest.nodes, [e for e in forest.edges if gaps[e] <= limit])
        )

    fitting = [
        within(gap) for gap in sorted(gaps.values()) if gap <= margin and within(gap).count_symbols() <= max_symbols
    ]
    pruned, tightened = prune(forest, Pruning(margin, max_symbols))
    assert pruned == (fitting[-1] if fitting else best_tree(forest))
    assert tightened == (within(margin).count_symbols() > max_symbols)


@pytest.mark.parametrize("heads", [[0], [2, 0], [0, 0, 2]])
def test_projective_trees_stay_as_they_are(heads):
    assert projectivize(heads) == heads
