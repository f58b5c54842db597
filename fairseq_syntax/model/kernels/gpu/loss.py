"""The label-smoothed loss of a chunk. Each program reads one row of logits twice, and leaves its gradient there."""

import triton
import triton.language as tl
from torch import Tensor

from fairseq_syntax.model.kernels.gpu import common
from fairseq_syntax.model.kernels.gpu.common import load

BLOCK_SIZE = 4096


def score_chunk(
    logits: Tensor, targets: Tensor, shares: Tensor, surprises: Tensor, first: int, floor: float, peak: float
) -> Tensor:
    rows, vocabulary = logits.shape
    arguments = logits, targets.contiguous(), shares, surprises, first, floor, peak
    common.launch(_score, (rows,), *arguments, VOCABULARY=vocabulary, BLOCK=BLOCK_SIZE, num_warps=8)
    return logits


@triton.jit(do_not_specialize=["first"])
def _score(
    logits: tl.tensor,
    targets: tl.tensor,
    shares: tl.tensor,
    surprises: tl.tensor,
    first: int,
    floor: float,
    peak: float,
    VOCABULARY: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    logits += tl.program_id(0).to(tl.int64) * VOCABULARY
    row = first + tl.program_id(0)
    target, share = tl.load(targets + row), tl.load(shares + row)
    right_logit = tl.load(logits + target).to(tl.float32)

    largest, total = tl.full([], -1e30, tl.float32), tl.full([], 0.0, tl.float32)
    sums = tl.zeros([BLOCK], tl.float32)
    for start in range(0, VOCABULARY, BLOCK):
        tokens = start + tl.arange(0, BLOCK)
        block = load(logits + tokens, tokens < VOCABULARY)
        sums += block
        block = tl.where(tokens < VOCABULARY, block, float("-inf"))
        new_largest = tl.maximum(largest, tl.max(block, 0))
        total = total * tl.exp(largest - new_largest) + tl.sum(tl.exp(block - new_largest), 0)
        largest = new_largest
    log_total = largest + tl.log(total)
    tl.store(surprises + 2 * row, log_total - right_logit)
    tl.store(surprises + 2 * row + 1, VOCABULARY * log_total - tl.sum(sums, 0))

    tl.debug_barrier()  # every thread has read the right logit before one overwrites it
    for start in range(0, VOCABULARY, BLOCK):
        tokens = start + tl.arange(0, BLOCK)
        probabilities = tl.exp(load(logits + tokens, tokens < VOCABULARY) - log_total)
        wanted = floor + tl.where(tokens == target, peak, 0.0)
        tl.store(logits + tokens, (probabilities - wanted) * share, mask=tokens < VOCABULARY)
