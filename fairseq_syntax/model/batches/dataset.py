"""A fairseq language pair dataset that carries layers along."""

import itertools
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np
from fairseq.data import BaseWrapperDataset, LanguagePairDataset, data_utils

from fairseq_syntax.model.method import Feed
from fairseq_syntax.syntax.data_bin.records import Record

LONG = 200  # a sentence with no more positions than this never gets a batch of its own


class RecordList(list[Record]):
    """Records in memory, which read like a store."""

    def rows(self, field: str) -> np.ndarray:
        return np.array([len(record[field]) for record in self])


class Concatenation:
    """Reads several stores as one, each repeated as fairseq repeats the text of `train`, `train1` and so on."""

    def __init__(self, stores: Sequence[Any], repeats: Sequence[int]) -> None:
        self.stores = [store for store, count in zip(stores, repeats, strict=True) for _ in range(count)]
        self.starts = [0, *itertools.accumulate(map(len, self.stores))]

    def __getitem__(self, index: int) -> Record:
        part = bisect_right(self.starts, index) - 1
        return self.stores[part][index - self.starts[part]]

    def rows(self, field: str) -> np.ndarray:
        return np.concatenate([store.rows(field) for store in self.stores])


class SyntaxDataset(BaseWrapperDataset):
    """Records are fetched by the ids of the finished batch, so no sorting or filtering can misalign them.

    Length limits still count tokens. Batches are sorted and sized by what the encoders see, unless `batch_by_text`.
    """

    def __init__(
        self,
        pairs: LanguagePairDataset,
        feeds: Sequence[Feed],
        stores: dict[str, Any],
        first_line: int = 1,
        batch_by_text: bool = False,
    ) -> None:
        """`first_line` is the number that messages give the first sentence."""
        super().__init__(pairs)
        self.feeds, self.stores, self.first_line = feeds, stores, first_line
        self.has_target = pairs.tgt is not None
        lengths = [feed.encoder_lengths(stores[feed.layer.name].rows, pairs.src_sizes) for feed in feeds]
        self.encoder_lengths = np.max([pairs.src_sizes, *lengths], axis=0)
        self._counted_lengths = pairs.src_sizes if batch_by_text else self.encoder_lengths

    def collater(self, samples: list[dict[str, Any]]) -> dict[str, Any]:
        batch = self.dataset.collater(samples)
        if samples and self.feeds:
            ids, width = batch["id"].tolist(), batch["net_input"]["src_tokens"].size(1)
            records = self.records(ids)
            batch["net_input"]["syntax"] = {f.key: f.collate(records[f.layer.name], width) for f in self.feeds}
        return batch

    def records(self, ids: Sequence[int]) -> dict[str, list[Record]]:
        """Fetch these sentences from each layer."""
        return {name: [store[index] for index in ids] for name, store in self.stores.items()}

    def num_tokens(self, index: int) -> int:
        return int(self.num_tokens_vec(np.array([index]))[0])

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return np.maximum(self.dataset.num_tokens_vec(indices), self._counted_lengths[indices])

    def ordered_indices(self) -> np.ndarray:
        indices = self.dataset.ordered_indices()
        narrow = np.min_scalar_type(self._counted_lengths.max(initial=0))  # numpy sorts narrow types in linear time
        return indices[np.argsort(self._counted_lengths.astype(narrow)[indices], kind="stable")]

    def batch_by_size(
        self,
        indices: np.ndarray,
        max_tokens: int | None = None,
        max_sentences: int | None = None,
        required_batch_size_multiple: int = 1,
    ) -> list[np.ndarray]:
        sizes = self.num_tokens_vec(indices).astype(np.int64)
        if max_tokens:  # a sentence with more symbols than that gets a batch of its own
            sizes = np.minimum(sizes, max_tokens)
        batches = data_utils.batch_by_size(
            indices, self.num_tokens, sizes, max_tokens, max_sentences, required_batch_size_multiple
        )
        if max_tokens or sizes.max(initial=0) <= LONG:
            return batches
        starts = np.cumsum([0, *map(len, batches[:-1])])
        uneven = _stands_out(np.maximum.reduceat(sizes, starts), np.minimum.reduceat(sizes, starts))  # a quick filter
        parts = (self._without_outliers(b) if check else [b] for b, check in zip(batches, uneven, strict=True))
        return list(itertools.chain.from_iterable(parts))

    def _without_outliers(self, batch: np.ndarray) -> list[np.ndarray]:
        """Give each very long sentence a batch of its own, or all the others would be padded to its length."""
        sizes = self.num_tokens_vec(batch)
        outliers = _stands_out(sizes, np.median(sizes))
        return [batch[~outliers], *batch[outliers, None]]


def _stands_out(sizes: np.ndarray, usual: Any) -> np.ndarray:
    return sizes > np.maximum(LONG, 3 * usual)
