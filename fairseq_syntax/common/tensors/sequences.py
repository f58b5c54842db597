"""Operations on batches of right-padded sequences."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_syntax.common.tensors.hardware import onednn_takes_bfloat16

RnnState = Tensor | tuple[Tensor, ...]  # a GRU's state, or an LSTM's two


def length_mask(lengths: Tensor, width: int) -> Tensor:
    """Mark the positions inside each row: [batch] -> [batch, width]."""
    return torch.arange(width, device=lengths.device) < lengths[:, None]


def attention_bias(visible: Tensor, like: Tensor) -> Tensor:
    """Turn a mask into what is added to attention logits, in the type of `like`: 0 where it is true, else -inf."""
    return like.new_full(visible.shape, -torch.inf).masked_fill_(visible, 0)


def select(vectors: Tensor, positions: Tensor) -> Tensor:
    """Pick each row's vectors at its positions: [batch, length, dim], [batch, n] -> [batch, n, dim]."""
    batch, length, dim = vectors.shape
    rows = positions + torch.arange(batch, device=positions.device)[:, None] * length
    return vectors.reshape(-1, dim).index_select(0, rows.flatten()).view(batch, -1, dim)


def sum_at(vectors: Tensor, positions: Tensor, length: int) -> Tensor:
    """Add each vector into its position, reversing `select`: [batch, n, dim], [batch, n] -> [batch, length, dim]."""
    batch, _, dim = vectors.shape
    rows = positions + torch.arange(batch, device=positions.device)[:, None] * length
    sums = vectors.new_zeros(batch * length, dim).index_add_(0, rows.flatten(), vectors.flatten(0, 1))
    return sums.view(batch, length, dim)


def span_mask(spans: Tensor, length: int) -> Tensor:
    """Mark the positions inside each half-open span: [batch, n, 2] -> [batch, n, length]."""
    positions = torch.arange(length, device=spans.device)
    return (spans[..., :1] <= positions) & (positions < spans[..., 1:])


def span_sums(vectors: Tensor, spans: Tensor) -> Tensor:
    """Sum the vectors over each half-open span: [batch, length, dim], [batch, n, 2] -> [batch, n, dim]."""
    # At least float32: a difference of half-precision prefix sums loses short spans late in a sentence.
    prefix = F.pad(vectors.cumsum(1, dtype=torch.promote_types(vectors.dtype, torch.float32)), (0, 0, 1, 0))
    return (select(prefix, spans[..., 1]) - select(prefix, spans[..., 0])).to(vectors.dtype)


def span_means(vectors: Tensor, spans: Tensor) -> Tensor:
    return span_sums(vectors, spans) / spans.diff().clamp(min=1)


def left_padding(tokens: Tensor, pad: int) -> Tensor:
    """Count the pads at the start of each row: [batch, length] -> [batch]."""
    return tokens.eq(pad).cumprod(1).sum(1)


def rotation(shifts: Tensor, width: int) -> Tensor:
    """Return the positions that rotate each row left by its shift: [batch] -> [batch, width]."""
    return (torch.arange(width, device=shifts.device) + shifts[:, None]) % width


def pad_on_the_right(tokens: Tensor, pad: int) -> Tensor:
    """Move any padding from the left of each row to its right: [batch, length] -> [batch, length]."""
    return tokens.gather(1, rotation(left_padding(tokens, pad), tokens.size(1)))


def run_rnn(rnn: nn.Module, vectors: Tensor, state: RnnState | None = None) -> tuple[Tensor, RnnState]:
    """Run a recurrent layer. Under bfloat16 autocast, it runs in float32 wherever torch would mishandle it."""
    if not _mishandles_bfloat16(vectors.device):
        return rnn(vectors, state)
    if state is not None:
        state = tuple(part.float() for part in state) if isinstance(state, tuple) else state.float()
    with torch.autocast(vectors.device.type, enabled=False):
        return rnn(vectors.float(), state)


def _mishandles_bfloat16(device: torch.device) -> bool:
    """Tell whether autocast to bfloat16 is on, and a recurrent layer cannot use it.

    cuDNN may be given float16 instead, which is unsafe without a loss scale. A CPU without AVX-512 has no kernel.
    """
    if device.type not in ("cpu", "cuda") or not torch.is_autocast_enabled(device.type):
        return False
    if torch.get_autocast_dtype(device.type) != torch.bfloat16:
        return False
    return device.type == "cuda" or not onednn_takes_bfloat16()


class BidirectionalRNN(nn.Module):
    """One exact bidirectional layer in two padded calls, because a packed LSTM runs step by step on a CPU."""

    def __init__(self, cell: str, input_dim: int, hidden_size: int) -> None:
        super().__init__()
        rnn = nn.LSTM if cell == "lstm" else nn.GRU
        self.rightward = rnn(input_dim, hidden_size, batch_first=True)
        self.leftward = rnn(input_dim, hidden_size, batch_first=True)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """[batch, length, input_dim], [batch] -> [batch, length, 2 * hidden_size]. Padding holds no meaning."""
        width = vectors.size(1)
        mirror = (lengths[:, None] - 1 - torch.arange(width, device=lengths.device)) % width  # its own inverse
        leftward = select(run_rnn(self.leftward, select(vectors, mirror))[0], mirror)
        return torch.cat([run_rnn(self.rightward, vectors)[0], leftward], -1)
