"""What a pair can give to others, and where it can take something, by its source tree and its word alignment."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fairseq_syntax.syntax.trees.dependency import dependents, top_down

Word = tuple[int, ...]  # the ids of its tokens
Words = tuple[Word, ...]


class Span(NamedTuple):
    start: int
    end: int  # excluded


@dataclass
class AlignedPair:
    source: Words
    target: Words
    heads: list[int]  # of the source's words, counted from 1, with 0 for the root
    relations: list[int]
    links: list[tuple[int, int]]  # from a source word to a target word, both counted from 0


class Modifier(NamedTuple):
    """A word's dependent with all that hangs from it, in both languages."""

    relation: int
    source: Words
    target: Words
    source_comes_first: bool  # it stands before its head
    target_comes_first: bool


@dataclass
class Head:
    """A source word whose translation is known, with the modifiers that touch it in both languages."""

    position: int
    translation: Span
    words: tuple[Word, Words]  # the word and its translation; only heads with equal ones share modifiers
    relations: set[int]  # of all its dependents
    modifiers: list[Modifier]


def heads_of(pair: AlignedPair) -> Iterator[Head]:
    children, subtrees = dependents(pair.heads), _subtrees(pair.heads)
    for position, word in enumerate(pair.source):
        if (translation := _translation(pair, Span(position, position + 1))) is None:
            continue
        words = (word, pair.target[translation.start : translation.end])
        head = Head(position, translation, words, set(), [])
        for child in children[position + 1]:
            head.relations.add(relation := pair.relations[child - 1])
            if modifier := _modifier(pair, head, relation, subtrees[child]):
                head.modifiers.append(modifier)
        yield head


def _subtrees(heads: list[int]) -> list[list[int]]:
    """For the root and each word counted from 1, the positions of all the words at or below it."""
    below = [[], *([position] for position in range(len(heads)))]
    for word in reversed(top_down(heads)[1:]):
        below[heads[word - 1]] += below[word]
    return below


def _modifier(pair: AlignedPair, head: Head, relation: int, positions: list[int]) -> Modifier | None:
    source = Span(min(positions), max(positions) + 1)
    has_gap = source.end - source.start != len(positions)
    if has_gap or not _touch(source, Span(head.position, head.position + 1)):
        return None
    target = _translation(pair, source)
    if target is None or not _touch(target, head.translation):
        return None
    return Modifier(
        relation,
        pair.source[source.start : source.end],
        pair.target[target.start : target.end],
        source_comes_first=source.start < head.position,
        target_comes_first=target.start < head.translation.start,
    )


def _touch(one: Span, other: Span) -> bool:
    return one.end == other.start or other.end == one.start


def _translation(pair: AlignedPair, source: Span) -> Span | None:
    """The target words that translate just these source words, or None if the alignment leaves any doubt."""
    linked = [target for position, target in pair.links if source.start <= position < source.end]
    if not linked:
        return None
    span = Span(min(linked), max(linked) + 1)
    others = {target for position, target in pair.links if not source.start <= position < source.end}
    if others.intersection(range(span.start, span.end)):
        return None
    # A neighbour without a link might belong to the translation.
    neighbours = {span.start - 1, span.end} - {-1, len(pair.target)}
    return span if neighbours <= others else None
