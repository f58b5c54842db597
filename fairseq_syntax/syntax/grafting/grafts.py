"""Making new pairs. Each is a real pair in which one word has been given a modifier that it has in another."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from fairseq_syntax.common.progress import progress
from fairseq_syntax.syntax.grafting.modifiers import AlignedPair, Head, Modifier, Word, Words, heads_of

EDGE: Word = ()  # stands before and after each sentence


class Neighbours:
    """Which words follow each other somewhere in one language's text."""

    def __init__(self, sentences: Iterator[Words]) -> None:
        self.seen = {neighbours for words in sentences for neighbours in pairwise((EDGE, *words, EDGE))}

    def insert(self, words: Words, place: int, inserted: Words) -> Words | None:
        """Give the longer sentence, or None if it has two neighbours that the text never has."""
        longer = (*words[:place], *inserted, *words[place:])
        return longer if self.seen.issuperset(pairwise((EDGE, *longer, EDGE))) else None


def graft(pairs: Sequence[AlignedPair], seed: int) -> Iterator[tuple[Words, Words]]:
    """Give at most one new source and target for each pair."""
    stock = _modifiers_by_head(pairs)
    sources, targets = Neighbours(pair.source for pair in pairs), Neighbours(pair.target for pair in pairs)
    generator = random.Random(seed)
    for pair in progress(pairs, "grafting"):
        # A word takes only a relation that it lacks, or it might get a second subject.
        openings = [
            (head, modifiers)
            for head in heads_of(pair)
            for relation, modifiers in stock.get(head.words, {}).items()
            if relation not in head.relations
        ]
        generator.shuffle(openings)
        for head, modifiers in openings:
            modifier = generator.choice(modifiers)
            source_place, target_place = _places(head, modifier)
            source = sources.insert(pair.source, source_place, modifier.source)
            target = targets.insert(pair.target, target_place, modifier.target)
            if source and target:
                yield source, target
                break


def _modifiers_by_head(pairs: Sequence[AlignedPair]) -> dict[tuple[Word, Words], dict[int, list[Modifier]]]:
    """For each word with its translation, all the modifiers that it has in the corpus, by their relation."""
    stock: dict[tuple[Word, Words], dict[int, list[Modifier]]] = defaultdict(lambda: defaultdict(list))
    for pair in progress(pairs, "finding modifiers"):
        for head in heads_of(pair):
            for modifier in head.modifiers:
                stock[head.words][modifier.relation].append(modifier)
    return stock


def _places(head: Head, modifier: Modifier) -> tuple[int, int]:
    """In each language, the modifier goes on the side of the head on which it was found."""
    source = head.position if modifier.source_comes_first else head.position + 1
    return source, head.translation.start if modifier.target_comes_first else head.translation.end
