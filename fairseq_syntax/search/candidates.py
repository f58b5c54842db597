"""Finds the best few of a step's many continuations."""

import torch
from torch import Tensor

BLOCK = 64


def best_continuations(log_probs: Tensor, scores: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Find the best continuations, from [sentences, width, vocabulary] and the scores so far [sentences, width].

    Returns each one's new score, its hypothesis and its token, with the best first: 3 x [sentences, count].
    """
    values, tokens = _best_of_each_row(log_probs, count)
    totals = (values + scores[..., None]).nan_to_num_(nan=-torch.inf, neginf=-torch.inf)
    totals, places = totals.flatten(1).topk(count)
    return totals, places // count, tokens.flatten(1).gather(1, places)


def _best_of_each_row(log_probs: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Do what `topk` does, but search only the blocks with the highest maxima, since the best tokens lie there.

    A CPU finds maxima far faster than it sorts.
    """
    vocabulary = log_probs.size(2)
    blocks = vocabulary // BLOCK
    if not log_probs.is_cpu or blocks < 3 * count:
        return log_probs.topk(count)
    in_blocks = log_probs[..., : blocks * BLOCK].unflatten(2, (blocks, BLOCK))
    best_blocks = in_blocks.amax(3).topk(count, sorted=False).indices
    left_over = torch.arange(blocks * BLOCK, vocabulary).expand(*log_probs.shape[:2], -1)
    tokens = torch.cat([(best_blocks[..., None] * BLOCK + torch.arange(BLOCK)).flatten(2), left_over], 2)
    values, places = log_probs.gather(2, tokens).topk(count)
    return values, tokens.gather(2, places)
