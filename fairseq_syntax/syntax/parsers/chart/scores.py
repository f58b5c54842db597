"""The scores of a batch of sentences, and the best tree of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.syntax.parsers.chart.cky import inside
from fairseq_syntax.syntax.parsers.chart.labels import LabelTable
from fairseq_syntax.syntax.trees.pruning import GRID

NodeKey = tuple[int, int, int]  # start, end, and the rest of the chain in the table for that width
EdgeKey = tuple[NodeKey, tuple[NodeKey, ...]]  # head and tails
ROOT_KEY: NodeKey = (0, 0, -1)


def on_grid(scores: Tensor) -> Tensor:
    return (scores.double() * GRID).round() / GRID


@dataclass
class Chart:
    """A labelled binary tree scores the sum over its spans of `s_span` and the label's log-probability."""

    s_span: Tensor  # [batch, n + 1, n + 1]
    word_scores: Tensor  # [batch, n, word labels], log-probabilities on one word
    phrase_scores: Tensor  # [batch, n + 1, n + 1, phrase labels], log-probabilities on wider spans
    lengths: Tensor  # [batch]
    word_labels: LabelTable
    phrase_labels: LabelTable

    def table(self, start: int, end: int) -> LabelTable:
        return self.word_labels if end - start == 1 else self.phrase_labels

    @cached_property
    def best_labels(self) -> tuple[Tensor, np.ndarray]:
        """The best label's score and its id, for each span."""
        scores, labels = self.phrase_scores.max(-1)
        for chart, of_words in zip((scores, labels), self.word_scores.max(-1), strict=True):
            chart.diagonal(1, 1, 2).copy_(of_words)
        return on_grid(scores), labels.numpy()

    @cached_property
    def s_best(self) -> Tensor:
        return on_grid(self.s_span) + self.best_labels[0]

    @cached_property
    def best_inside(self) -> Tensor:
        return inside(self.s_best, best=True)

    def best_tree(self, row: int) -> list[EdgeKey]:
        """Return the hyperedges of a sentence's best tree, with binarization and unary collapsing undone."""
        inner, labels = self.best_inside[row].numpy(), self.best_labels[1][row]
        edges: list[tuple[NodeKey, list[NodeKey]]] = [(ROOT_KEY, [])]
        stack = [(0, int(self.lengths[row]), edges[0][1])]  # a span, and the tails that it belongs to
        while stack:
            start, end, tails = stack.pop()
            table = self.table(start, end)
            rest = table.top[labels[start, end]]
            while rest is not None:
                node = (start, end, rest)
                tails.append(node)
                tails = []  # whatever comes next hangs from this node
                edges.append((node, tails))
                rest = table.below[rest]
            if end - start > 1:
                split = start + 1 + int((inner[start, start + 1 : end] + inner[start + 1 : end, end]).argmax())
                stack += [(split, end, tails), (start, split, tails)]
        return [(head, tuple(tails)) for head, tails in edges]


def normalize_labels(s_label: Tensor, forbidden_at_root: np.ndarray, root: tuple[Tensor | int, ...]) -> Tensor:
    """Turn label scores into log-probabilities. `root` indexes the spans that cover a whole sentence."""
    s_label[root] = s_label[root].masked_fill(torch.from_numpy(forbidden_at_root).to(s_label.device), -torch.inf)
    return s_label.log_softmax(-1).cpu()
