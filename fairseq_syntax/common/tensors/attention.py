"""torch's fused attention, without the two of its kernels that do harm."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

# cuDNN takes about a second to plan each new shape, and has corrupted generation (pytorch/pytorch#193893).
WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float, causal: bool) -> Tensor:
    """3 x [batch, heads, length, dim] -> [batch, heads, length, dim]"""
    if query.is_cuda:
        with sdpa_kernel(WITHOUT_CUDNN):
            return F.scaled_dot_product_attention(query, key, value, mask, dropout, causal)
    if query.is_cpu and query.dtype == torch.bfloat16:  # the backward kernel is far slower than in float32
        with torch.autocast("cpu", enabled=False):
            mask = mask.float() if mask is not None and mask.is_floating_point() else mask
            return attend(query.float(), key.float(), value.float(), mask, dropout, causal).to(query.dtype)
    return F.scaled_dot_product_attention(query, key, value, mask, dropout, causal)
