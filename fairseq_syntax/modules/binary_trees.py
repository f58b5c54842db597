"""Binarized trees over tokens, scheduled so that a whole batch takes one cell call for each depth."""

from collections.abc import Callable, Iterator
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from fairseq_syntax.modules.levels import sort_by_depth
from fairseq_syntax.modules.method import EncoderInput, Feed
from fairseq_syntax.modules.records import Record, pad_rows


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
    tokens: Tensor  # [leaves]: each leaf's row in the flattened batch, in the schedule's order
    children: Tensor  # [phrases, 2]: the places of each phrase's children in the level below
    as_children: Tensor  # for each node but the roots, its place among its level's children as `children` lists them
    levels: list[list[int]]  # phrases and tokens at each depth; a list, so it stays on the host
    nodes: Tensor  # [batch, nodes]: each node's place in the schedule
    spans: Tensor  # [batch, nodes, 2], in tokens
    own_children: Tensor  # [batch, nodes, 2]: within the sentence, from 1, and 0 for none
    lengths: Tensor  # [batch], in nodes


class BinarySchedule(Feed[BinaryBatch]):
    """Sorts all nodes of a batch by depth, phrases before tokens."""

    def encoder_lengths(self, rows: Callable[[str], np.ndarray], tokens: np.ndarray) -> np.ndarray:
        return tokens + np.maximum(tokens - 2, 0)

    def collate(self, records: list[Record], width: int) -> BinaryBatch:
        trees = [binarize(record) for record in records]
        sizes = np.array([len(tree) for tree in trees])
        firsts, sentence = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(trees)), sizes)
        nodes = np.concatenate(trees)
        depths, is_token = nodes[:, 2], nodes[:, 3] < 0
        order, rank, in_level, counts = sort_by_depth(depths, is_token)
        phrases = order[~is_token[order]]
        children = nodes[phrases, 3:] + firsts[sentence[phrases], None]
        pairs_above = np.cumsum(counts[:, 0]) - counts[:, 0]
        listed = np.argsort(rank[children].ravel())
        in_pairs = listed - 2 * pairs_above[depths[phrases][listed // 2]]
        return {
            "tokens": torch.from_numpy((sentence * width + nodes[:, 0])[order[is_token[order]]]),
            "children": torch.from_numpy(in_level[children]),
            "as_children": torch.from_numpy(in_pairs),
            "levels": counts.tolist(),
            "nodes": pad_rows(np.split(rank, firsts[1:])),
            "spans": pad_rows([tree[:, :2] for tree in trees]),
            "own_children": pad_rows([tree[:, 3:] + 1 for tree in trees]),
            "lengths": torch.from_numpy(sizes),
        }


def upwards(states: Tensor, batch: BinaryBatch) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Go through the levels from the deepest.

    Each gives its depth, its tokens' states, and the places of its phrases' children in the level below.
    """
    phrases, tokens = zip(*batch["levels"], strict=True)
    leaves = states.flatten(0, 1).index_select(0, batch["tokens"]).split(tokens)
    children = batch["children"].split(phrases)
    return ((depth, leaves[depth], children[depth].flatten()) for depth in reversed(range(len(tokens))))


def as_positions(nodes: Tensor, batch: BinaryBatch) -> EncoderInput:
    """Reorder the nodes' vectors from the schedule's order into each sentence's tokens followed by its phrases."""
    vectors = nodes.index_select(0, batch["nodes"].flatten()).unflatten(0, batch["nodes"].shape)
    return EncoderInput(vectors, batch["lengths"], spans=batch["spans"])
