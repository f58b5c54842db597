"""Random words, trees and forests for property tests."""

from hypothesis import strategies as st

from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import ROOT, Forest, Hyperedge, Node, in_visiting_order

TRAPS = ["(", ")", "(not)", ":)", "#", "_", "=>", "|||", "NP[0,0]", "ROOT", "sentence", "1", ":", "東京", "🙂", "⊗"]
words = st.sampled_from(TRAPS) | st.text("ab()[]|^.", min_size=1, max_size=4)
labels = st.sampled_from(["S", "NP", "obl:tmod", ",", "PRP$", "-LRB-", "#"])


@st.composite
def dependency_trees(draw, max_words=9):
    """Possibly non-projective, possibly with several roots."""
    forms = draw(st.lists(words, min_size=1, max_size=max_words))
    order = draw(st.permutations(range(1, len(forms) + 1)))
    head_of = {word: draw(st.sampled_from([0, *order[:index]])) for index, word in enumerate(order)}
    return DependencyTree(forms, [head_of[word] for word in sorted(order)], [draw(labels) for _ in forms])


@st.composite
def forests(draw, max_alternatives=3, scored=True):
    """With one alternative, a tree."""
    forest = Forest(draw(st.lists(words, min_size=1, max_size=5)))
    made = {}
    score = st.sampled_from([0.0, -0.25, -0.5, -1.0, -1.7, -3.1] if scored else [0.0])

    def node(start, end, label):
        if (start, end) in made and draw(st.booleans()) and max_alternatives > 1:
            return made[start, end]
        alternatives = [()] if end - start == 1 and label != ROOT and draw(st.integers(0, 3)) < 3 else []
        for _ in range(draw(st.integers(1, max_alternatives)) if not alternatives else 0):
            inner = range(start + 1, end)
            cuts = sorted(draw(st.sets(st.sampled_from(inner), min_size=1))) if inner else []
            fences = [start, *cuts, end]
            alternatives.append(tuple(node(a, b, draw(labels)) for a, b in zip(fences, fences[1:], strict=False)))
            if not inner:
                break
        made[start, end] = len(forest.nodes)
        forest.edges += [Hyperedge(len(forest.nodes), tails, draw(score)) for tails in dict.fromkeys(alternatives)]
        forest.nodes.append(Node(label, start, end))
        return len(forest.nodes) - 1

    node(0, len(forest.words), ROOT)
    return in_visiting_order(forest)
