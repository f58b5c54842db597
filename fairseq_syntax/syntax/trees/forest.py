"""Packed forests. A constituency tree is a forest with one hyperedge per node."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

ROOT = "ROOT"
UNKNOWN_TAG = "X"


class Node(NamedTuple):
    """A label over the words `start` to `end` (from 0, end excluded). Its identity is its index in the forest."""

    label: str
    start: int
    end: int


class Hyperedge(NamedTuple):
    """One way to build the node `head`: from the nodes `tails` or, with none, from its word."""

    head: int
    tails: tuple[int, ...]
    score: float = 0.0  # natural log of the posterior


@dataclass
class Forest:
    """The last hyperedge's head is the root. A failed parse or an empty sentence has no hyperedges."""

    words: list[str]
    nodes: list[Node] = field(default_factory=list)
    edges: list[Hyperedge] = field(default_factory=list)

    @property
    def root(self) -> int:
        return self.edges[-1].head

    def add_word(self, tag: str, position: int) -> int:
        return self._add(Node(tag, position, position + 1), ())

    def add_phrase(self, label: str, children: Sequence[int]) -> int:
        return self._add(Node(label, self.nodes[children[0]].start, self.nodes[children[-1]].end), tuple(children))

    def _add(self, node: Node, tails: tuple[int, ...]) -> int:
        self.edges.append(Hyperedge(len(self.nodes), tails))
        self.nodes.append(node)
        return len(self.nodes) - 1

    def incoming(self) -> list[list[Hyperedge]]:
        """List each node's hyperedges, in their order."""
        edges: list[list[Hyperedge]] = [[] for _ in self.nodes]
        for edge in self.edges:
            edges[edge.head].append(edge)
        return edges

    def count_symbols(self) -> int:
        """Return the length of the linearization, for a forest whose nodes are all reachable."""
        return len(self.nodes) + sum(1 for edge in self.edges if edge.tails)


def visiting_order(incoming: list[list[Hyperedge]], root: int) -> list[int]:
    """List the nodes that the root reaches, each once and after the tails of all its hyperedges."""
    order: list[int] = []
    seen = set()
    stack = [root]
    while stack:
        node = stack.pop()
        if node < 0:
            order.append(~node)
        elif node not in seen:
            seen.add(node)
            stack.append(~node)
            for edge in reversed(incoming[node]):
                stack.extend(reversed(edge.tails))
    return order


def in_visiting_order(forest: Forest) -> Forest:
    """Return a forest's reachable part, with nodes in the linearization's order and hyperedges sorted by head."""
    if not forest.edges:
        return forest
    incoming = forest.incoming()
    order = visiting_order(incoming, forest.root)
    rank = dict(zip(order, range(len(order)), strict=True))
    edges = [
        Hyperedge(head, tuple([rank[tail] for tail in edge.tails]), edge.score)
        for head, node in enumerate(order)
        for edge in incoming[node]
    ]
    return Forest(forest.words, [forest.nodes[node] for node in order], edges)


def flat_tree(words: list[str]) -> Forest:
    """Make the tree that stands in for a failed parse, with every word straight under the root."""
    tree = Forest(words)
    if words:
        tree.add_phrase(ROOT, [tree.add_word(UNKNOWN_TAG, position) for position in range(len(words))])
    return tree
