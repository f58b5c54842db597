"""A control's structure with the real labels. A model has seen those, so only the structure is new to it."""

import itertools
import random

from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import Forest
from fairseq_syntax.syntax.trees.pruning import best_tree


def with_labels_of(real: DependencyTree | Forest, control: DependencyTree | Forest) -> DependencyTree | Forest:
    """Each word keeps its relation or its tag, and the root its label. Phrases draw from the real phrases' labels."""
    if isinstance(real, DependencyTree) and isinstance(control, DependencyTree):
        return DependencyTree(control.words, control.heads, real.relations)
    assert isinstance(real, Forest)
    assert isinstance(control, Forest)
    if not real.edges:
        return control
    tree, root = best_tree(real), real.nodes[real.root].label
    tags = {tree.nodes[edge.head].start: tree.nodes[edge.head].label for edge in tree.edges if not edge.tails}
    phrases = [real.nodes[node].label for node in sorted(_phrases(real) - {real.root})] or [root]
    drawn = itertools.cycle(random.Random(" ".join(real.words)).sample(phrases, len(phrases)))
    is_phrase = _phrases(control)
    nodes = [
        node._replace(label=root if index == control.root else next(drawn) if index in is_phrase else tags[node.start])
        for index, node in enumerate(control.nodes)
    ]
    return Forest(control.words, nodes, control.edges)


def _phrases(forest: Forest) -> set[int]:
    return {edge.head for edge in forest.edges if edge.tails}
