"""The probability that a tree of the unpruned chart has a hyperedge, summed over all its binarizations."""

from collections import defaultdict
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.syntax.parsers.chart.cky import inside, outside
from fairseq_syntax.syntax.parsers.chart.scores import ROOT_KEY, Chart, EdgeKey, NodeKey


def log_posteriors(chart: Chart, edges: list[list[EdgeKey]]) -> list[list[float]]:
    """Return a score for each hyperedge of each sentence. Every tail must also be a head.

    Label probabilities sum to 1 on each span, so spans follow the CRF of `s_span` and labels are independent.
    """
    nodes, single, branching = _index(edges)
    row, start, end, rest = nodes.T
    as_top, in_chain = _label_scores(chart, row, start, end, rest)
    s_span = chart.s_span.double()
    inner = inside(s_span)
    outer = outside(s_span, inner, chart.lengths)
    as_head = outer[row, start, end] + in_chain  # [nodes]
    as_tail = inner[row, start, end] + as_top
    scores = s_span.new_empty(sum(map(len, edges)))

    position, node, under_root = single.T
    scores[position] = torch.where(under_root.bool(), as_top[node], (as_head + inner[row, start, end])[node])
    s_helper = s_span + chart.phrase_scores[..., torch.from_numpy(chart.phrase_labels.is_helper)].logsumexp(-1)
    for table in branching:
        position, head, tails = table[:, 0], table[:, 1], table[:, 2:]  # tails: [edges, width], padded with -1
        fences = torch.column_stack([start[head], end[tails]])
        # A small chart whose words are the tails and whose spans are helpers, but for the head's own.
        s_tails = s_helper[row[head, None, None], fences[:, :, None], fences[:, None, :]]
        s_tails.diagonal(1, 1, 2).copy_(as_tail[tails])
        whole = (torch.arange(len(head)), 0, tails.ge(0).sum(1))
        s_tails[whole] = s_span[row[head], start[head], end[head]]
        scores[position] = as_head[head] + inside(s_tails)[whole]
    flat = iter(scores.clamp(max=0).tolist())
    return [list(islice(flat, len(sentence))) for sentence in edges]


def _index(edges: list[list[EdgeKey]]) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Arrange the batch's nodes and hyperedges as tables of integers.

    Nodes are rows of (sentence, start, end, rest). A hyperedge with at most one tail is (its position, the
    node that it stands for, whether ROOT is its head). The others are (position, head, tails...), in one table
    for each power of 2 that holds their tails.
    """
    nodes: list[tuple[int, ...]] = []
    single, branching = [], defaultdict(list)
    count = 0
    for row, sentence in enumerate(edges):
        heads = dict.fromkeys([head for head, _ in sentence if head != ROOT_KEY])
        ids: dict[NodeKey, int] = dict(zip(heads, range(len(nodes), len(nodes) + len(heads)), strict=True))
        nodes += [(row, *head) for head in heads]
        for position, (head, tails) in enumerate(sentence, count):
            if len(tails) < 2:
                single.append((position, ids[tails[0] if head == ROOT_KEY else head], head == ROOT_KEY))
            else:
                width = 1 << (len(tails) - 1).bit_length()
                branching[width].append([position, ids[head], *[ids[t] for t in tails], *[-1] * (width - len(tails))])
        count += len(sentence)

    node_table, single_table, *tables = (torch.from_numpy(np.array(t)) for t in (nodes, single, *branching.values()))
    return node_table, single_table, tables


def _label_scores(chart: Chart, row: Tensor, start: Tensor, end: Tensor, rest: Tensor) -> tuple[Tensor, Tensor]:
    """Return the log-probabilities that each node tops its span's chain, and that it is in that chain: 2 x [nodes].

    Both are conditional on the span being in the tree.
    """
    as_top, in_chain = torch.empty(2, len(row), dtype=torch.float64)
    narrow = end - start == 1
    for chosen, table, scores in (
        (narrow, chart.word_labels, chart.word_scores[row[narrow], start[narrow]]),
        (~narrow, chart.phrase_labels, chart.phrase_scores[row[~narrow], start[~narrow], end[~narrow]]),
    ):
        probabilities = scores.double().exp()  # [nodes, labels]
        for result, members in ((as_top, table.tops), (in_chain, table.holds)):
            result[chosen] = (probabilities * torch.from_numpy(members)[rest[chosen]]).sum(-1).log()
    return as_top, in_chain
