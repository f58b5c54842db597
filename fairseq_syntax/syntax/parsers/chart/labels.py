"""The labels of a binary tree's spans: collapsed unary chains, and the helper that binarization adds."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairseq_syntax.syntax.trees.forest import UNKNOWN_TAG, Forest

Chain = tuple[str, ...]  # from the top down; on one word it ends in the tag
HELPER: Chain = ()


def labelled_spans(tree: Forest) -> Iterator[tuple[int, int, Chain]]:
    """Yield the spans of a tree that is in visiting order, after left binarization and without its ROOT."""
    chains: dict[tuple[int, int], Chain] = {}
    for head, tails, _ in tree.edges:
        label, start, end = tree.nodes[head]
        if head != tree.root:
            chains[start, end] = (label, *chains.get((start, end), ()))
        elif len(tails) > 1:  # the span of the whole sentence needs a real label
            chains[start, end] = (UNKNOWN_TAG,)
        for tail in tails[1:-1]:
            chains[start, tree.nodes[tail].end] = HELPER
    return ((start, end, chain) for (start, end), chain in chains.items())


class LabelTable:
    """The labels allowed on spans of one width class, and the nodes that they unfold to.

    A node is a span with the rest of a chain: `S::VP` gives the rests `S::VP` and `VP`.
    """

    def __init__(self, chains: Sequence[Sequence[str]]) -> None:
        self.chains = [tuple(chain) for chain in chains]
        self.ids = {chain: index for index, chain in enumerate(self.chains)}
        self.rests = sorted({chain[cut:] for chain in self.chains for cut in range(len(chain))})
        rest_ids = {rest: index for index, rest in enumerate(self.rests)}
        self.top = [rest_ids.get(chain) for chain in self.chains]  # None for a helper
        self.below = [rest_ids.get(rest[1:]) for rest in self.rests]  # None at the bottom of a chain
        self.is_helper = np.array([chain == HELPER for chain in self.chains], dtype=bool)
        # [rests, labels]: which labels have a rest as their whole chain, and which end in it
        self.tops = np.zeros((len(self.rests), len(self.chains)), dtype=bool)
        self.holds = self.tops.copy()
        for label, chain in enumerate(self.chains):
            for cut in range(len(chain)):
                self.tops[rest_ids[chain[cut:]], label] = cut == 0
                self.holds[rest_ids[chain[cut:]], label] = True
