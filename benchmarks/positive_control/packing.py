"""The forests of the generated corpora."""

import math
from collections import Counter
from collections.abc import Iterable

from fairseq_syntax.syntax.trees.conversion import to_constituency
from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest, Hyperedge, Node, in_visiting_order


def pack(trees: Iterable[tuple[DependencyTree, float]]) -> Forest:
    """The forest of these trees of one sentence, each with its posterior."""
    nodes: dict[Node, int] = {}
    posteriors: dict[tuple[int, tuple[int, ...]], float] = Counter()
    for dependencies, share in trees:
        tree = to_constituency(dependencies)
        ids = [nodes.setdefault(node, len(nodes)) for node in tree.nodes]
        for edge in tree.edges:
            posteriors[ids[edge.head], tuple(ids[tail] for tail in edge.tails)] += share
    edges = [Hyperedge(head, tails, math.log(min(share, 1))) for (head, tails), share in posteriors.items()]
    root = ids[tree.root]
    return in_visiting_order(Forest(tree.words, list(nodes), sorted(edges, key=lambda edge: edge.head == root)))
