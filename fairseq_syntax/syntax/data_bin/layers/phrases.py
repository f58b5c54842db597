"""Constituency trees and packed forests. A tree is stored as a forest with one hyperedge per node."""

import math
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from fairseq_syntax.syntax.data_bin.layers.base import Layer, integers
from fairseq_syntax.syntax.data_bin.records import Record, unpack_strings
from fairseq_syntax.syntax.parsers.interface import TREES, Request
from fairseq_syntax.syntax.trees.forest import Forest, Hyperedge, Node, flat_tree
from fairseq_syntax.syntax.trees.pruning import Pruning, prune, rooted_best_tree


def node_rows(forest: Forest, layer: Layer) -> np.ndarray:
    return integers([(layer.label_id(label), start, end) for label, start, end in forest.nodes], 3)


def nodes_fit(record: Record, layer: Layer) -> bool:
    """Tell whether every node is a known label over some of the words, and the last node covers all of them."""
    (labels, starts, ends), words = record["nodes"].T, len(record["word_tokens"])
    if not (words and len(labels)):
        return words == len(labels)
    inside = ((starts >= 0) & (starts < ends) & (ends <= words)).all()
    return bool(inside) and layer.has_known_labels(labels) and (starts[-1], ends[-1]) == (0, words)


class ForestLayer(Layer):
    parser_kind = "constituency"
    formats: ClassVar[tuple[str, ...]] = ("forest",)
    bytes_per_word = 250

    @property
    def pruning(self) -> Pruning:
        assert self.spec.max_symbols is not None
        return Pruning(math.inf if self.spec.margin is None else self.spec.margin, self.spec.max_symbols)

    @property
    def request(self) -> Request:
        return self.pruning

    def accept(self, answers: list[Any]) -> list[Forest]:
        return [self._counted(*answer) for answer in answers]

    def adopt(self, annotation: Forest | None) -> Forest:
        return self._counted(*prune(self._mended(annotation), self.pruning))

    def _counted(self, forest: Forest, tightened: bool) -> Forest:
        self.counts["tightened"] += tightened
        return forest

    def _mended(self, forest: Forest | None) -> Forest:
        self.counts["failed"] += bool(forest and not forest.edges)
        return forest if forest and forest.edges else flat_tree(forest.words if forest else [])

    def encode(self, annotation: Forest) -> Record:
        """Encode a forest that is in visiting order. Hyperedges without tails are not symbols, and are not stored."""
        edges = [edge for edge in annotation.edges if edge.tails]
        self.counts["symbols"] += annotation.count_symbols()
        return {
            "nodes": node_rows(annotation, self),
            "edges": integers([(edge.head, len(edge.tails)) for edge in edges], 2),
            "tails": integers([tail for edge in edges for tail in edge.tails]),
            "scores": np.array([edge.score for edge in edges], dtype="<f4"),
        }

    def decode(self, record: Record) -> Forest:
        nodes = [Node(self.label_name(label), start, end) for label, start, end in record["nodes"].tolist()]
        tails = iter(record["tails"].tolist())
        edges = [
            Hyperedge(head, tuple(islice(tails, count)), score)
            for (head, count), score in zip(record["edges"].tolist(), record["scores"].tolist(), strict=True)
        ]
        leaves = [Hyperedge(node, ()) for node in sorted(set(range(len(nodes))) - {edge.head for edge in edges})]
        return Forest(unpack_strings(record["words"]), nodes, leaves + edges)

    def is_well_formed(self, record: Record) -> bool:
        nodes, tails, (heads, counts) = record["nodes"], record["tails"], record["edges"].T
        sized = (counts > 0).all() and counts.sum() == len(tails) and len(record["scores"]) == len(heads)
        if not (nodes_fit(record, self) and sized and np.isfinite(record["scores"]).all()):
            return False
        owners, lasts = heads.repeat(counts), counts.cumsum() - 1
        if not ((tails >= 0) & (tails < owners) & (owners < len(nodes))).all():
            return False
        starts = np.roll(nodes[tails, 2], 1)  # each tail starts where the one before it ends, the first with its head
        starts[lasts - counts + 1] = nodes[heads, 1]
        return bool((nodes[tails, 1] == starts).all() and (nodes[tails[lasts], 2] == nodes[heads, 2]).all())


class ConstituencyLayer(ForestLayer):
    formats = ("ptb", "forest")
    bytes_per_word = 100

    @property
    def request(self) -> Request:
        return TREES

    def accept(self, answers: list[Any]) -> list[Forest]:
        return answers

    def adopt(self, annotation: Forest | None) -> Forest:
        return rooted_best_tree(self._mended(annotation))
