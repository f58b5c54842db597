"""Trees and forests of a chart, as plain data."""

from fairseq_syntax.syntax.parsers.chart.posteriors import log_posteriors
from fairseq_syntax.syntax.parsers.chart.scores import ROOT_KEY, Chart, EdgeKey
from fairseq_syntax.syntax.parsers.chart.search import search
from fairseq_syntax.syntax.trees.forest import ROOT, Forest, Hyperedge, Node, in_visiting_order
from fairseq_syntax.syntax.trees.pruning import Pruning


def best_trees(chart: Chart, sentences: list[list[str]], scored: bool) -> list[Forest]:
    edges = [chart.best_tree(row) for row in range(len(sentences))]
    scores = log_posteriors(chart, edges) if scored else [[0.0] * len(tree) for tree in edges]
    return [_assemble(chart, *parts) for parts in zip(sentences, edges, scores, strict=True)]


def packed_forests(chart: Chart, sentences: list[list[str]], prunings: list[Pruning]) -> list[tuple[Forest, bool]]:
    """Return each sentence's forest, and whether the length limit tightened its margin."""
    edges, tightened = zip(*search(chart, prunings), strict=True)
    scores = log_posteriors(chart, list(edges))
    forests = [_assemble(chart, *parts) for parts in zip(sentences, edges, scores, strict=True)]
    return list(zip(forests, tightened, strict=True))


def _assemble(chart: Chart, words: list[str], edges: list[EdgeKey], scores: list[float]) -> Forest:
    """Build a forest. A node's hyperedges are sorted by falling score, then by their tails' spans and labels."""
    ranked = sorted(
        [(head == ROOT_KEY, -score, tails, head) for (head, tails), score in zip(edges, scores, strict=True)]
    )
    heads = dict.fromkeys([head for head, _ in edges])
    ids = dict(zip(heads, range(len(heads)), strict=True))
    nodes = [
        Node(chart.table(start, end).rests[rest][0], start, end) if rest >= 0 else Node(ROOT, 0, len(words))
        for start, end, rest in heads
    ]
    hyperedges = [Hyperedge(ids[head], tuple([ids[t] for t in tails]), -cost) for _, cost, tails, head in ranked]
    return in_visiting_order(Forest(words, nodes, hyperedges))
