"""Finding the hyperedges whose best tree is close to the best tree.

A hyperedge's gap is a sum of regrets, each at least 0: its span's own gap, and for every label and split
inside it the loss against the best choice at that place. So spans are expanded from the narrowest up, and
whatever reaches the bound is dropped at once. The bound falls as soon as more symbols are known than fit.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.syntax.parsers.chart.cky import outside
from fairseq_syntax.syntax.parsers.chart.scores import ROOT_KEY, Chart, EdgeKey, NodeKey, on_grid
from fairseq_syntax.syntax.trees.pruning import Pruning

Span = tuple[int, int]
Option = tuple[float, tuple[NodeKey, ...]]  # a regret, and the tails that it buys


def search(chart: Chart, prunings: list[Pruning]) -> Iterator[tuple[list[EdgeKey], bool]]:
    """Yield each sentence's hyperedges to keep, and whether the length limit tightened its margin."""
    gaps = -(chart.best_inside + outside(chart.s_best, chart.best_inside, chart.lengths, best=True))
    margin = max(pruning.bound for pruning in prunings)
    labelled = torch.cat(list(_close_labels(chart, gaps, margin))).numpy()
    labelled = labelled[np.lexsort((labelled[:, 4], labelled[:, 2] - labelled[:, 1], labelled[:, 0]))]
    rows = np.split(labelled[:, 1:], np.searchsorted(labelled[:, 0], np.arange(1, len(prunings))))
    for row, pruning in enumerate(prunings):
        finder = _Finder(chart, row, pruning)
        edges = finder.run(rows[row], gaps[row].numpy())
        yield edges or chart.best_tree(row), finder.bound < pruning.bound


def _close_labels(chart: Chart, gaps: Tensor, bound: float) -> Iterator[Tensor]:
    """Yield a row of (sentence, start, end, rest or -1 for a helper, gap) for each labelled span within the bound."""
    spans = (gaps < bound).nonzero()
    narrow = spans[:, 2] - spans[:, 1] == 1
    for table, chosen in ((chart.word_labels, spans[narrow]), (chart.phrase_labels, spans[~narrow])):
        row, start, end = chosen.T
        scores = chart.word_scores[row, start] if table is chart.word_labels else chart.phrase_scores[row, start, end]
        label_gaps = (gaps + chart.best_labels[0])[row, start, end, None] - on_grid(scores)  # [spans, labels]
        span, label = (label_gaps < bound).nonzero().T
        rests = torch.tensor([-1 if rest is None else rest for rest in table.top])
        yield torch.column_stack([chosen[span], rests[label], label_gaps[span, label]])


class _Finder:
    def __init__(self, chart: Chart, row: int, pruning: Pruning) -> None:
        self.chart, self.pruning = chart, pruning
        self.bound = pruning.bound
        self.length = int(chart.lengths[row])
        self.inner = chart.best_inside[row].numpy()
        self.below = self.inner - chart.s_best[row].numpy()  # the best split's score
        # What a span can give to the hyperedge above it, best first: one node or, under a helper, several.
        self.options: dict[int, dict[int, list[Option]]] = defaultdict(dict)
        self.nodes: set[NodeKey] = set()
        self.edges: list[tuple[float, EdgeKey]] = []
        self.symbol_gaps = [0.0]  # the ROOT node

    def run(self, labelled: np.ndarray, gaps: np.ndarray) -> list[EdgeKey]:
        """Return the hyperedges within the bound, or none if even the trees that tie for best are too long."""
        real = labelled[labelled[:, 2] >= 0]
        if len(real) > self.pruning.max_symbols:  # each distinct labelled span is a node
            self._tighten(list({(*span,): gap for *span, gap in real[::-1].tolist()}.values()))
        labelled = labelled[labelled[:, 3] < self.bound]
        labels: dict[Span, list[tuple[float, int]]] = defaultdict(list)
        for (start, end, rest), gap in zip(labelled[:, :3].astype(int).tolist(), labelled[:, 3].tolist(), strict=True):
            labels[start, end].append((gap, rest))
        for (start, end), choices in labels.items():
            if choices[0][0] < self.bound:
                self._add_span(start, end, gaps.item(start, end), choices)
            if len(self.symbol_gaps) > 2 * self.pruning.max_symbols:
                self._tighten(self.symbol_gaps)
                self.symbol_gaps = [gap for gap in self.symbol_gaps if gap < self.bound]
        self._tighten(self.symbol_gaps)
        return [edge for gap, edge in self.edges if gap < self.bound]

    def _tighten(self, gaps: list[float]) -> None:
        self.bound = min(self.bound, self.pruning.fitting_bound(gaps))

    def _add_span(self, start: int, end: int, span_gap: float, labels: list[tuple[float, int]]) -> None:
        expansions: list[Option] = self._expand(start, end, span_gap) if end - start > 1 else [(0.0, ())]
        below = self.chart.table(start, end).below
        options: list[Option] = []
        seen = set()  # a converted parser can have several labels for one chain
        for gap, top in labels:
            if top in seen or gap >= self.bound:
                continue
            seen.add(top)
            if top < 0:
                options += [(gap - span_gap + regret, tails) for regret, tails in expansions]
                continue
            node = (start, end, top)
            options.append((gap - span_gap, (node,)))
            if end - start == self.length:
                self._add_edges(ROOT_KEY, gap, [(0.0, (node,))])
            while node not in self.nodes:
                self.nodes.add(node)
                self.symbol_gaps.append(gap)
                if (rest := below[node[2]]) is None:
                    self._add_edges(node, gap, expansions)
                else:
                    child = (start, end, rest)
                    self._add_edges(node, gap, [(0.0, (child,))])
                    node = child
        self.options[start][end] = sorted(options)

    def _add_edges(self, head: NodeKey, gap: float, expansions: list[Option]) -> None:
        for regret, tails in expansions:
            if gap + regret >= self.bound:
                break
            self.edges.append((gap + regret, (head, tails)))
            if tails:
                self.symbol_gaps.append(gap + regret)

    def _expand(self, start: int, end: int, span_gap: float) -> list[Option]:
        """List the distinct tails that can cover a span, each with the regret of its best binarization."""
        regrets: dict[tuple[NodeKey, ...], float] = {}
        inner, best = self.inner.item, self.below.item(start, end)
        for split, lefts in self.options[start].items():
            if not (rights := self.options[split].get(end)):
                continue
            split_regret = best - inner(start, split) - inner(split, end)
            for left_regret, left in lefts:
                if span_gap + split_regret + left_regret >= self.bound:
                    break
                for right_regret, right in rights:
                    regret = split_regret + left_regret + right_regret
                    if span_gap + regret >= self.bound:
                        break
                    tails = left + right
                    regrets[tails] = min(regret, regrets.get(tails, regret))
                if len(regrets) > 2 * self.pruning.max_symbols:  # each leads to a hyperedge of its own
                    self._tighten([span_gap + regret for regret in regrets.values()])
                    regrets = {tails: regret for tails, regret in regrets.items() if span_gap + regret < self.bound}
        return sorted([(regret, tails) for tails, regret in regrets.items()])
