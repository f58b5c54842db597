import pytest

from fairseq_syntax.experiment.demo.grammar import generate as generate_pairs
from fairseq_syntax.syntax.trees.controls import control_for
from fairseq_syntax.syntax.trees.conversion import projectivize, to_constituency
from fairseq_syntax.syntax.trees.dependency import DependencyTree, depths
from fairseq_syntax.syntax.trees.forest import Forest

TREES = [tree for tree, _ in generate_pairs(200)]


def spans(forest):
    return {(start, end) for _, start, end in forest.nodes if 1 < end - start < len(forest.words)}


def test_a_random_tree_has_the_real_size_and_other_arcs():
    right = 0
    for real in TREES:
        control = control_for(real, "random")
        assert control.words == real.words and projectivize(control.heads) == control.heads
        assert sorted(depths(control.heads)) == sorted(depths(real.heads))
        assert to_constituency(control).count_symbols() == to_constituency(real).count_symbols()
        right += sum(ours == theirs for ours, theirs in zip(control.heads, real.heads, strict=True))
    assert right / sum(len(tree.words) for tree in TREES) < 0.25


def test_chains():
    real = DependencyTree(list("abcd"), [2, 0, 4, 2], ["nsubj", "root", "det", "obj"])
    assert control_for(real, "chain") == DependencyTree(list("abcd"), [0, 1, 2, 3], ["dep"] * 4)
    assert spans(control_for(to_constituency(real), "chain")) == {(1, 4), (2, 4)}


@pytest.mark.parametrize("control", ["random", "chain"])
def test_sentences_of_no_word_or_one(control):
    assert control_for(Forest([]), control) == Forest([])
    for real in (DependencyTree([], [], []), DependencyTree(["a"], [0], ["root"])):
        assert control_for(real, control).heads == real.heads
    assert control_for(to_constituency(real), control).count_symbols() == 3
