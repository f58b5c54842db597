"""How the tags in front of a line, such as `<BT>`, hang in its tree."""

from itertools import takewhile
from typing import TypeVar

from fairseq_syntax.syntax.trees.dependency import DependencyTree
from fairseq_syntax.syntax.trees.forest import ROOT, Forest
from fairseq_syntax.syntax.trees.joining import join_records

TAG_LABEL = "tag"
Tree = TypeVar("Tree", DependencyTree, Forest)


def with_tags(tags: list[str], tree: Tree) -> Tree:
    """Put a sentence's tags in front of its tree, hanging from the root."""
    if not tags:
        return tree
    if isinstance(tree, DependencyTree):
        return join_records([DependencyTree(tags, [0] * len(tags), [TAG_LABEL] * len(tags)), tree])
    front = Forest(tags)
    front.add_phrase(ROOT, [front.add_word(TAG_LABEL, position) for position in range(len(tags))])
    return join_records([front, tree])


def without_tags(tree: DependencyTree) -> DependencyTree:
    """Remove the tags that `with_tags` put in front of a tree."""
    count = len(list(takewhile((0, TAG_LABEL).__eq__, zip(tree.heads, tree.relations, strict=True))))
    if not count or any(0 < head <= count for head in tree.heads):
        return tree
    return DependencyTree(
        tree.words[count:], [head and head - count for head in tree.heads[count:]], tree.relations[count:]
    )
