"""Cutting a valid and a test set off a corpus that lacks them."""

from collections import Counter
from collections.abc import Collection, Iterable

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.corpus.cleaning.lengths import Cleaning, estimated_words
from fairseq_syntax.corpus.cleaning.repeats import Keys, keys_of
from fairseq_syntax.corpus.corpus import Languages, Row

ONE_IN, USUAL_MOST = 20, 2000
LOTS = 1 << 64


def missing_splits(splits: Collection[str]) -> list[str]:
    return [split for split in ("valid", "test") if not any(name.startswith(split) for name in splits)]


class Candidates:
    """The pairs of a corpus, of which some are drawn.

    A pair's lot is a hash of its text. So the draw does not depend on the direction, the treatment or further corpora.
    """

    def __init__(self, rows: Iterable[Row], languages: Languages) -> None:
        self.keys: list[Keys] = []
        self._odd = bytearray()  # for each pair, whether the usual cleaning would drop it
        self._usable: list[int] = []
        usual = Cleaning()
        for index, row in enumerate(rows):
            keys = keys_of(row, languages)
            source, target = (estimated_words(row[language][0].split()) for language in languages)
            self.keys.append(keys)
            self._odd.append(bool(usual.fault(source, target)))
            if source and target and keys.source != keys.target:
                self._usable.append(index)

    def cut(self, splits: list[str], size: int | None, taken: Iterable[int]) -> dict[int, str]:
        """Return the split of each row that is cut off. None has a side of another, or one of the sides `taken`."""
        if not self._usable:
            raise InputError("every pair of the corpus has an empty side, or the same text on both. Check its columns.")
        size = size or max(1, min(USUAL_MOST, len(self._usable) // ONE_IN))
        wanted, sides, chosen = size * len(splits), set(taken), list[int]()
        for index in self._by_lot():
            if sides.isdisjoint(self.keys[index]):
                if len(chosen) == wanted:  # and this one is left to train on
                    return {row: splits[place % len(splits)] for place, row in enumerate(chosen)}
                sides.update(self.keys[index])
                chosen.append(index)
        raise InputError(
            f"the corpus has {len(chosen)} different pairs, too few to cut off {size} for {' and for '.join(splits)} "
            f"and to train on the rest. {'Lower --held-out, or give' if size > 1 else 'Give'} more text."
        )

    def _by_lot(self) -> list[int]:
        """Sound pairs come first, and of those the ones whose sides occur once, which cost training no other pair."""
        occurrences = Counter(side for keys in self.keys for side in keys)

        def rank(index: int) -> int:
            source, target = self.keys[index]
            is_shared = occurrences[source] + occurrences[target] > 2
            return (2 * self._odd[index] + is_shared) * LOTS + (source ^ target)

        return sorted(self._usable, key=rank)
