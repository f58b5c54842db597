"""Trees and forests that are as large as real ones and hold no syntax, to tell syntax from capacity.

Those that a model reads have one label throughout, since random labels would be noise that weakens the control.
A sentence's words are the seed, so it gets the same control in a data-bin and as new input.
"""

import random

from fairseq_syntax.syntax.trees.dependency import DependencyTree, dependents
from fairseq_syntax.syntax.trees.forest import Forest, Hyperedge, flat_tree, in_visiting_order
from fairseq_syntax.syntax.trees.pruning import best_tree
from fairseq_syntax.syntax.trees.surface import surface_tree

INPUT_CONTROLS = ("random", "chain")
SURFACE = "surface"  # the control of tree targets
CONTROLS = (*INPUT_CONTROLS, SURFACE)
RELATION, PHRASE = "dep", "XP"


def control_for(real: DependencyTree | Forest, control: str) -> DependencyTree | Forest:
    if control == SURFACE:
        return surface_tree(real.words)
    generator = random.Random(" ".join(real.words))
    if isinstance(real, Forest):
        return _forest(real, generator, control == "chain") if real.edges else real
    heads = list(range(len(real.words))) if control == "chain" else _scrambled(real.heads, generator)
    return DependencyTree(real.words, heads, [RELATION] * len(heads))


def _scrambled(heads: list[int], generator: random.Random) -> list[int]:
    """Make a projective tree of the same shape, with each head and its dependents in random order."""
    children = dependents(heads)
    order, stack = [], generator.sample(children[0], len(children[0]))
    while stack:
        if (word := stack.pop()) < 0:
            order.append(-word)
        else:
            stack += generator.sample([-word, *children[word]], 1 + len(children[word]))
    position = {word: index for index, word in enumerate([0, *order])}
    return [position[heads[word - 1]] for word in order]


def _forest(real: Forest, generator: random.Random, chain: bool) -> Forest:
    """Make a tree with as many phrases as the best real one, and add alternatives until it has as many symbols."""
    forest = flat_tree(real.words)
    edges, first = forest.edges, len(real.words)  # the root's hyperedge comes first after the words'

    def regroup(edge: Hyperedge) -> Hyperedge:
        """Put some of the hyperedge's tails under a new phrase. In a chain, that is all tails but the first."""
        tails = edge.tails
        most = max(len(tails) - 1, 1)
        width = most if chain else generator.randint(min(2, most), most)
        start = len(tails) - width if chain else generator.randint(0, len(tails) - width)
        phrase = forest.add_phrase(PHRASE, tails[start : start + width])
        return Hyperedge(edge.head, (*tails[:start], phrase, *tails[start + width :]))

    for _ in range((best_tree(real).count_symbols() - forest.count_symbols()) // 2):
        index = max(range(first, len(edges)), key=lambda index: len(edges[index].tails))
        edges[index] = regroup(edges[index])
    below = {edge.head: edge.tails for edge in edges}
    missing = real.count_symbols() - forest.count_symbols()
    while missing > 0:
        edge = edges[generator.randrange(first, len(edges))]
        if missing >= 3 and generator.random() < 0.5:
            edges.append(regroup(edge))
            missing -= 3
        else:  # replace one of the hyperedge's tails by that tail's own tails
            at = generator.randrange(len(edge.tails))
            inner = below.get(edge.tails[at]) or edge.tails[at : at + 1]
            edges.append(Hyperedge(edge.head, (*edge.tails[:at], *inner, *edge.tails[at + 1 :])))
            missing -= 1
    # The control gets the real scores, and its tree gets the highest of them.
    scores = sorted((edge.score for edge in real.edges if edge.tails), reverse=True) or [0.0]
    scored = [edge._replace(score=scores[min(rank, len(scores) - 1)]) for rank, edge in enumerate(edges[first:])]
    forest.edges = edges[:first] + sorted(scored, key=lambda edge: edge.head == first)  # the root's must come last
    return in_visiting_order(forest)
