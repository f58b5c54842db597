"""Trees and forests as sequences of symbols, in their written form."""

import math

from fairseq_syntax.syntax.trees.forest import ROOT, Forest, flat_tree, in_visiting_order
from fairseq_syntax.syntax.trees.pruning import best_tree


def mixed_sequence(tree: Forest, leaves: list[list[str]] | None = None) -> list[str]:
    """List labels and words depth first, without ROOT (Li et al. 2017).

    `leaves` can replace each word by its tokens.
    """
    incoming = tree.incoming()
    symbols = []
    stack = [tree.root] if tree.edges else []
    while stack:
        node = stack.pop()
        label, start, _ = tree.nodes[node]
        tails = incoming[node][0].tails
        if node != tree.root or label != ROOT:
            symbols.append(label)
        if not tails:
            symbols += [tree.words[start]] if leaves is None else leaves[start]
        stack.extend(reversed(tails))
    return symbols


def forest_sequence(forest: Forest) -> list[tuple[str, float]]:
    """List each node and then its hyperedges that have tails, with their weights (Ma et al. 2018)."""
    forest = in_visiting_order(forest)
    names = [f"{label}⊗{'⊙'.join(forest.words[start:end])}" for label, start, end in forest.nodes]
    symbols = []
    for name, edges in zip(names, forest.incoming(), strict=True):
        symbols.append((name, sigmoid(0)))
        symbols += [("©" + "⊕".join(names[tail] for tail in e.tails), sigmoid(e.score)) for e in edges if e.tails]
    return symbols


def sigmoid(score: float) -> float:
    return (1 + math.tanh(score / 2)) / 2


def linearize(forest: Forest, scheme: str, weights: bool = False) -> str:
    """Write one line of symbols, or of their weights.

    A failed parse becomes a flat tree, and the scheme `mixed` takes a forest's best tree.
    """
    forest = forest if forest.edges else flat_tree(forest.words)
    if scheme == "mixed":
        symbols = mixed_sequence(best_tree(forest))
    else:
        symbols = [f"{weight:.3f}" if weights else symbol for symbol, weight in forest_sequence(forest)]
    return " ".join(symbol.replace(" ", "_") for symbol in symbols)  # a CoNLL-U form can hold spaces
