"""From words to the ids that a parser's encoder reads."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.syntax.parsers.config import ParserConfig

# These ids have no spelling, so no word of a text can be taken for one.
PAD, UNKNOWN, START, END = range(4)
RESERVED = 4
AFFIXES = 8


def affixes(word: str) -> list[str]:
    """List a word's four suffixes, three prefixes and its shape ("Aa-0" for "Covid-19"), each marked with its kind."""
    lower = word.lower()
    classes = ("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word)
    shape = "".join(kind for kind, _ in itertools.groupby(classes))[:5]
    return [*(f"s{n}{lower[-n:]}" for n in (1, 2, 3, 4)), *(f"p{n}{lower[:n]}" for n in (1, 2, 3)), f"#{shape}"]


def spell(word: str, config: ParserConfig) -> tuple[str, list[str]]:
    """Return the word as the word table knows it, and its pieces."""
    word = word.lower() if config.lowercase else word
    pieces = affixes(word) if config.pieces == "affixes" else list(word[: config.max_characters])
    return word.lower() if config.caseless_word_ids else word, pieces


@dataclass
class Lexicon:
    config: ParserConfig
    words: list[str]
    pieces: list[str]

    def __post_init__(self) -> None:
        self._word_ids = {word: index for index, word in enumerate(self.words, RESERVED)}
        self._piece_ids = {piece: index for index, piece in enumerate(self.pieces, RESERVED)}
        self._piece_count = AFFIXES if self.config.pieces == "affixes" else self.config.max_characters

    @classmethod
    def build(cls, sentences: Iterable[Sequence[str]], config: ParserConfig) -> "Lexicon":
        """Collect the words and pieces that occur at least twice. The rest train the unknown ids."""
        words: Counter[str] = Counter()
        pieces: Counter[str] = Counter()
        for form, count in Counter(itertools.chain.from_iterable(sentences)).items():
            word, its_pieces = spell(form, config)
            words[word] += count
            pieces.update(dict.fromkeys(its_pieces, count))
        frequent = [sorted(item for item, count in counts.items() if count > 1) for counts in (words, pieces)]
        return cls(config, *frequent)

    def encode(self, sentences: Sequence[Sequence[str]], closed: bool = False) -> Tensor:
        """Give each word its id and then its pieces' ids. A sentence begins with START and, if `closed`, ends with END.

        The result is [batch, longest + 1 + closed, 1 + pieces].
        """
        rows = [self._row(marker, [marker]) for marker in (PAD, UNKNOWN, START, END)]
        row_of: dict[str, int] = {}
        batch = np.zeros((len(sentences), max(map(len, sentences)) + 1 + closed), dtype=np.int64)
        for index, sentence in enumerate(sentences):
            ids = [START, *(row_of.setdefault(word, RESERVED + len(row_of)) for word in sentence), *[END] * closed]
            batch[index, : len(ids)] = ids
        for form in row_of:
            word, pieces = spell(form, self.config)
            rows.append(self._row(self._word_ids.get(word, UNKNOWN), [self._piece_ids.get(p, UNKNOWN) for p in pieces]))
        return torch.from_numpy(np.array(rows, dtype=np.int64)[batch])

    def _row(self, word: int, pieces: list[int]) -> list[int]:
        return [word, *pieces, *[PAD] * self._piece_count][: 1 + self._piece_count]
