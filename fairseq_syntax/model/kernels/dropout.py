"""Dropout that is fast on a CPU too."""

import re
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Dropout):
    """On a CPU, torch draws each element's random number on one thread. Here one draw serves four elements."""

    def __init__(self, p: float = 0.5, inplace: bool = False, owner: str = "") -> None:
        """`owner` names the stock module that this one stands in for, as --retain-dropout-modules names it."""
        super().__init__(p, inplace)
        self.owner, self.retained = owner, False

    @property
    def rate(self) -> float:
        """The share of the elements that are dropped in the present mode."""
        return self.p if self.training or self.retained else 0.0

    def make_generation_fast_(
        self, retain_dropout: bool = False, retain_dropout_modules: Sequence[str] | str | None = None, **_: object
    ) -> None:
        """Decide whether to keep dropping while decoding. fairseq calls this before it decodes."""
        # The command line gives one string, and Python a list.
        names = re.findall(r"\w+", str(retain_dropout_modules)) if retain_dropout_modules else [self.owner]
        owners = [name.removesuffix("Base") for name in names]
        self.retained = retain_dropout and self.owner in owners

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        dropped = round(self.rate * LEVELS)
        if not (x.is_cpu and 0 < dropped < LEVELS):
            return F.dropout(x, self.rate, self.rate > 0)
        bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        # The mask of zeros and ones comes from arithmetic, since comparisons and masks are not vectorized.
        threshold = dropped - LEVELS // 2
        kept = draws.clamp_(threshold - 1, threshold).sub_(threshold - 1).to(x.dtype)
        return x * kept.mul_(LEVELS / (LEVELS - dropped))
