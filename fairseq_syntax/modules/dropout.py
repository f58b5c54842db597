"""Dropout that is fast on a CPU too."""

import torch
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Dropout):
    """On a CPU, torch draws each element's random number on one thread. Here one draw serves four elements."""

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        dropped = round(self.p * LEVELS)
        if not (self.training and x.is_cpu and 0 < dropped < LEVELS):
            return super().forward(x)
        bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        # 0 or 1 by arithmetic, since comparisons and masks are not vectorized.
        threshold = dropped - LEVELS // 2
        kept = draws.clamp_(threshold - 1, threshold).sub_(threshold - 1).to(x.dtype)
        return x * kept.mul_(LEVELS / (LEVELS - dropped))
