"""Binarized trees over tokens, scheduled so that a whole batch takes one cell call for each depth."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_syntax.common.tensors.sequences import length_mask
from fairseq_syntax.model.method import EncoderInput, Feed
from fairseq_syntax.model.parts.levels import VisitingOrder, round_size
from fairseq_syntax.syntax.data_bin.records import Record, pad_rows


def binarize(record: Record) -> np.ndarray:
    """Binarize a tree, and return each node's start and end in tokens, its depth, and its children or -1: [nodes, 5].

    The tokens and EOS come first. EOS stands alone. Phrases of over two parts branch to the right, as do subwords.
    """
    tokens = len(record["token_words"])
    spans = np.searchsorted(record["token_words"], record["nodes"][:, 1:])
    spans = spans[spans[:, 1] - spans[:, 0] > 1]
    # Each range is split at the gap between tokens that the fewest phrases cover, and at the first if several tie.
    covers = (
        np.bincount(spans[:, 0] + 1, minlength=tokens + 1) - np.bincount(spans[:, 1], minlength=tokens + 1)
    ).cumsum()
    cover = covers.tolist()
    nodes = [[token, token + 1, 0, -1, -1] for token in range(tokens + 1)]
    nodes += [[0, tokens, 0, -1, -1]] * (tokens > 1)
    index = tokens + 1
    while index < len(nodes):
        start, end, depth, *_ = node = nodes[index]
        middle = cover.index(min(cover[start + 1 : end]), start + 1)
        for side, (left, right) in enumerate(((start, middle), (middle, end)), 3):
            node[side] = left if right - left == 1 else len(nodes)
            nodes += [[left, right, 0, -1, -1]] * (right - left > 1)
            nodes[node[side]][2] = depth + 1
        index += 1
    return np.array(nodes)


class BinaryBatch(TypedDict):
    """A node is named by its row in a `NodeTable`, which is 1 + its position * batch + its sentence."""

    phrases: Tensor  # [repeats, nodes], as `Schedule` places them
    children: Tensor  # [repeats, nodes, 2]
    levels: list[list[int]]  # a list, so it stays on the host
    roots: Tensor  # [batch, 2]: EOS, and the tree's top node unless the line is empty
    spans: Tensor  # [batch, positions, 2], in tokens
    own_children: Tensor  # [batch, positions, 2]: within the sentence, from 1, and 0 for none
    lengths: Tensor  # [batch], in positions


class BinarySchedule(Feed[BinaryBatch]):
    """Sorts all phrases of a batch by depth. A sentence's positions are its tokens and then its phrases."""

    axes = {"phrases": "rounds", "children": "rounds", "spans": "batch positions", "own_children": "batch positions"}

    def encoder_lengths(self, rows: Callable[[str], np.ndarray], tokens: np.ndarray) -> np.ndarray:
        return tokens + np.maximum(tokens - 2, 0)

    def collate_for_graphs(self, records: list[Record], width: int) -> BinaryBatch:
        return self.collate(records, width, round_size(len(records), width))

    def collate(self, records: list[Record], width: int, size: int | None = None) -> BinaryBatch:
        trees, batch = [binarize(record) for record in records], len(records)
        nodes, lengths = pad_rows(trees), np.array([len(tree) for tree in trees])
        sentences, positions = (nodes[..., 4] > 0).numpy().nonzero()  # only a phrase has a right child
        phrases = nodes.numpy()[sentences, positions]
        schedule = VisitingOrder(phrases[:, 2], np.zeros_like(sentences), 1, size)
        rows = {
            "phrases": 1 + positions * batch + sentences,
            "children": 1 + phrases[:, 3:] * batch + sentences[:, None],
        }
        tokens = np.array([len(record["token_words"]) for record in records])
        roots = 1 + np.stack([tokens, np.where(tokens > 1, tokens + 1, 0)], 1) * batch + np.arange(batch)[:, None]
        roots[tokens == 0, 1] = 0
        scheduled: Any = schedule.batch({name: schedule.placed(values) for name, values in rows.items()})
        return scheduled | {
            "roots": torch.from_numpy(roots),
            "spans": nodes[..., :2].contiguous(),
            "own_children": pad_rows([tree[:, 3:] + 1 for tree in trees]),
            "lengths": torch.from_numpy(lengths),
        }


class Level(NamedTuple):
    phrases: Tensor  # [phrases]
    children: Tensor  # [2 * phrases], left and right in turn


def levels_of(batch: BinaryBatch) -> list[Level]:
    """List the levels from the top down."""
    sizes = [size for (size,) in batch["levels"]] * len(batch["phrases"])
    phrases, children = batch["phrases"].flatten().split(sizes), batch["children"].flatten(0, 1).split(sizes)
    return [Level(own, below.flatten()) for own, below in zip(phrases, children, strict=True)]


def token_rows(encoded: EncoderInput, batch: BinaryBatch) -> Tensor:
    """Make a `NodeTable`'s first rows, which hold the tokens' states and zeros for the phrases."""
    positions = batch["spans"].size(1)
    tokens = encoded.vectors[:, :positions]
    tokens = torch.where(length_mask(encoded.lengths, tokens.size(1))[..., None], tokens, 0)
    return F.pad(tokens.transpose(0, 1).flatten(0, 1), (0, 0, 1, (positions - tokens.size(1)) * len(tokens)))


def as_positions(nodes: Tensor, batch: BinaryBatch) -> EncoderInput:
    """Turn a finished table's rows into each sentence's tokens followed by its phrases."""
    vectors = nodes.unflatten(0, (-1, len(batch["lengths"]))).transpose(0, 1).contiguous()
    return EncoderInput(vectors, batch["lengths"], spans=batch["spans"])
