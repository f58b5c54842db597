"""From dependency trees to constituency trees."""

from fairseq_syntax.syntax.trees.dependency import DependencyTree, dependents, top_down
from fairseq_syntax.syntax.trees.forest import ROOT, Forest, in_visiting_order

HEAD = "head"


def projectivize(heads: list[int]) -> list[int]:
    """Lift non-projective arcs to the grandparent, shortest first and then leftmost, until none is left."""
    heads = list(heads)
    while word := _shortest_nonprojective_arc(heads):
        heads[word - 1] = heads[heads[word - 1] - 1]
    return heads


def _shortest_nonprojective_arc(heads: list[int]) -> int | None:
    """Find the shortest arc that passes over a word outside its head's subtree, and return its dependent."""
    order = top_down(heads)
    size = [1] * len(order)
    first, last = list(range(len(order))), list(range(len(order)))
    for word in reversed(order[1:]):
        head = heads[word - 1]
        size[head] += size[word]
        first[head], last[head] = min(first[head], first[word]), max(last[head], last[word])
    # Only a head whose subtree has a gap can have such an arc.
    suspects = [(w, h) for w, h in enumerate(heads, 1) if last[h] - first[h] + 1 != size[h]]
    rank = {word: position for position, word in enumerate(order)}  # a subtree is a range of ranks
    for word, head in sorted(suspects, key=lambda arc: abs(arc[0] - arc[1])):
        between = range(min(word, head) + 1, max(word, head))
        if any(not 0 <= rank[other] - rank[head] < size[head] for other in between):
            return word
    return None


def to_constituency(tree: DependencyTree) -> Forest:
    """A word with dependents becomes a phrase named after its relation, any other word a preterminal."""
    phrases = Forest(tree.words)
    if not tree.words:
        return phrases
    heads = projectivize(tree.heads)
    children = dependents(heads)
    node: dict[int, int] = {}
    for word in reversed(top_down(heads)[1:]):
        relation = tree.relations[word - 1]
        node[word] = phrases.add_word(HEAD if children[word] else relation, word - 1)
        if children[word]:
            node[word] = phrases.add_phrase(relation, [node[part] for part in sorted([*children[word], word])])
    phrases.add_phrase(ROOT, [node[word] for word in children[0]])
    return in_visiting_order(phrases)
