"""Dependency trees."""

from dataclasses import dataclass, field
from typing import NamedTuple


class MultiwordToken(NamedTuple):
    """One written form for the words `start` to `end` (from 0, end excluded), as French "du" is "de le"."""

    start: int
    end: int
    form: str


@dataclass
class DependencyTree:
    """Heads count words from 1. Head 0 is the virtual root, from which several words may hang."""

    words: list[str]
    heads: list[int]
    relations: list[str]
    multiword_tokens: list[MultiwordToken] = field(default_factory=list)


def dependents(heads: list[int]) -> list[list[int]]:
    """List the dependents of the virtual root and of each word, from left to right."""
    children: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for word, head in enumerate(heads, 1):
        children[head].append(word)
    return children


def top_down(heads: list[int]) -> list[int]:
    """List the virtual root and all words that it reaches, depth first."""
    children = dependents(heads)
    order, stack = [], [0]
    while stack:
        order.append(stack.pop())
        stack.extend(reversed(children[order[-1]]))
    return order


def depths(heads: list[int]) -> list[int]:
    """Return each word's distance from the virtual root."""
    depth = [0] * (len(heads) + 1)
    for word in top_down(heads)[1:]:
        depth[word] = depth[heads[word - 1]] + 1
    return depth[1:]


def find_cycle(heads: list[int]) -> list[int]:
    """Return the words of one cycle, or an empty list if `heads` is a tree."""
    unreached = set(range(len(heads) + 1)).difference(top_down(heads))
    if not unreached:
        return []
    position: dict[int, int] = {}
    word = min(unreached)
    while word not in position:
        position[word] = len(position)
        word = heads[word - 1]
    return list(position)[position[word] :]
