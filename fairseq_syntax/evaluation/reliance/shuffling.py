"""The control of a parser's states: those of the shuffled sentence, each put back at its word."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from fairseq_syntax.model.method import Feed
from fairseq_syntax.model.parts.live_parser import LoaderStates, ParserInput, WordBatch, parser_words
from fairseq_syntax.syntax.data_bin.annotators import ParserAnnotator
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows

States = Callable[[list[list[str]]], list[np.ndarray]]  # for each sentence [words + 1, dim], with the root last


def shuffle(words: list[str]) -> tuple[list[str], np.ndarray]:
    """The words in an order that they seed, and each word's new place."""
    order = random.Random(" ".join(words)).sample(range(len(words)), len(words))
    return [words[index] for index in order], np.argsort(order)


def shuffled_states(states: States, sentences: list[list[str]]) -> list[np.ndarray]:
    shuffles = [shuffle(words) for words in sentences]
    found = states([words for words, _ in shuffles])
    return [rows[np.append(places, len(places))] for rows, (_, places) in zip(found, shuffles, strict=True)]


class ShufflingAnnotator(ParserAnnotator):
    """Makes the records that stand in for a stored layer of states."""

    def parse(self, sentences: list[list[str]]) -> list[Any]:
        return shuffled_states(super().parse, sentences)


class ShuffledParserInput(ParserInput):
    """The parser inside the model reads the shuffled words, and each token points to its word's new place."""

    def collate(self, records: list[Record], width: int) -> WordBatch:
        sentences, positions = parser_words(records, self.layer.cutter)
        shuffles = [shuffle(words) for words in sentences]
        # Positions count from 1, and tags stay at 0, the root.
        moved = [np.append(0, places + 1)[own] for (_, places), own in zip(shuffles, positions, strict=True)]
        return {"ids": self.lexicon.encode([words for words, _ in shuffles]), "positions": pad_rows(moved, width)}


def shuffling_feed(feed: Feed) -> Feed:
    """What stands in for the feed of a live parser. Any other feed is returned as it is."""
    control: Feed = feed
    if isinstance(feed, ParserInput):
        control = ShuffledParserInput(feed.layer, feed.lexicon)
    elif isinstance(feed, LoaderStates):
        control = LoaderStates(feed.layer, lambda sentences: shuffled_states(feed.states, sentences))
    control.key = feed.key  # the model finds its batch by this
    return control
