"""One tree or forest from the records of a line's consecutive parts."""

from itertools import chain, product
from typing import Any

from fairseq_syntax.syntax.trees.dependency import DependencyTree, MultiwordToken
from fairseq_syntax.syntax.trees.forest import ROOT, Forest, Hyperedge, Node, flat_tree, in_visiting_order

JOINING_RELATION = "dep"


def join_records(parts: list[Any]) -> Any:
    """Join `parts`, which are all dependency trees or all forests. What hung from their roots hangs from one root."""
    if len(parts) == 1:
        return parts[0]
    return _join_dependencies(parts) if isinstance(parts[0], DependencyTree) else _join_forests(parts)


def join_dependency_pieces(pieces: list[DependencyTree]) -> DependencyTree:
    """Join the trees of a long sentence's pieces. The first root stays the root, and the others hang from it."""
    whole = _join_dependencies(pieces)
    roots = [word for word, head in enumerate(whole.heads) if head == 0]
    for word in roots[1:]:
        whole.heads[word], whole.relations[word] = roots[0] + 1, JOINING_RELATION
    return whole


def join_forest_pieces(pieces: list[Forest]) -> Forest:
    """Join the forests of a long sentence's pieces. To stay short, each root keeps only its best hyperedge."""
    if len(pieces) < 2:
        return pieces[0] if pieces else Forest([])
    return _join_forests(pieces, most_root_edges=1)


def _join_dependencies(parts: list[DependencyTree]) -> DependencyTree:
    whole = DependencyTree([], [], [])
    for part in parts:
        before = len(whole.words)
        whole.words += part.words
        whole.heads += [head and head + before for head in part.heads]
        whole.relations += part.relations
        whole.multiword_tokens += [
            MultiwordToken(start + before, end + before, form) for start, end, form in part.multiword_tokens
        ]
    return whole


def _join_forests(parts: list[Forest], most_root_edges: int | None = None) -> Forest:
    whole = Forest([])
    root_edges: list[list[Hyperedge]] = []  # each part's root hyperedges
    for part in (part if part.edges else flat_tree(part.words) for part in parts if part.words):
        words, nodes = len(whole.words), len(whole.nodes)
        edges = [Hyperedge(e.head + nodes, tuple(tail + nodes for tail in e.tails), e.score) for e in part.edges]
        whole.words += part.words
        whole.nodes += [Node(label, start + words, end + words) for label, start, end in part.nodes]
        whole.edges += edges
        root_edges.append([edge for edge in edges if edge.head == part.root + nodes][:most_root_edges])

    # Each combination of the parts' root hyperedges builds the new root. If several parts have a choice, there would
    # be exponentially many, so those parts keep their own roots under the new one.
    several_have_a_choice = sum(len(edges) > 1 for edges in root_edges) > 1
    root, choices = len(whole.nodes), []
    for edges in root_edges:
        is_plain_root = whole.nodes[edges[0].head].label == ROOT and all(edge.tails for edge in edges)
        gives_way = is_plain_root and not (several_have_a_choice and len(edges) > 1)
        choices.append(edges if gives_way else [Hyperedge(root, (edges[0].head,))])
    for chosen in product(*choices):
        tails = tuple(chain.from_iterable(edge.tails for edge in chosen))
        whole.edges.append(Hyperedge(root, tails, sum(edge.score for edge in chosen)))
    whole.nodes.append(Node(ROOT, 0, len(whole.words)))
    return in_visiting_order(whole)
