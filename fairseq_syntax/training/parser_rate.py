"""A fine-tuned parser learns at a rate of its own, which follows the translator's schedule.

The optimizer steps at the translator's rate, and the parser's part of that step is then shortened. For Adam and SGD,
that is a step at the lower rate. It needs no second group of weights, which fairseq's schedules, --fp16 and the
optimizer's state in a checkpoint could not take.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from fairseq.optim import FairseqOptimizer, FP16Optimizer
from fairseq.trainer import Trainer
from torch import Tensor

from fairseq_syntax.model.parts.live_parser import LiveParser

ADAMS = ("adam", "fused_adam")  # the optimizers for which a parser knows its highest rate


class ParserRate:
    def __init__(self, trainer: Trainer) -> None:
        peak, is_adam = trainer.cfg.optimization.lr[0], trainer.cfg.optimizer._name in ADAMS
        self.shares: list[tuple[list[Tensor], float]] = []  # each parser's weights, and its share of the rate
        for parser in trainer.get_model().modules():
            if isinstance(parser, LiveParser) and parser.finetune and peak > 0:
                usual = min(parser.highest_rate, peak) if is_adam else peak
                if (rate := usual if parser.rate is None else parser.rate) != peak:
                    self.shares.append((list(parser.encoder.parameters()), rate / peak))

    @contextmanager
    def applied(self, optimizer: FairseqOptimizer) -> Iterator[None]:
        """Wrap one step of the optimizer. A graph can replay this."""
        stepped = [_as_stepped(weights, optimizer) for weights, _ in self.shares]
        before = [[weight.clone() for weight in weights] for weights in stepped]
        yield
        for weights, earlier, (_, share) in zip(stepped, before, self.shares, strict=True):
            torch._foreach_lerp_(weights, earlier, 1 - share)
        if self.shares and isinstance(optimizer, FP16Optimizer):
            optimizer._sync_fp32_params_to_fp16()


def _as_stepped(weights: list[Tensor], optimizer: FairseqOptimizer) -> list[Tensor]:
    """With --fp16 or --bf16, the optimizer steps on copies in float32, which may lie in one flat tensor."""
    if not isinstance(optimizer, FP16Optimizer):
        return [weight.detach() for weight in weights]
    copies = optimizer.fp32_params
    if optimizer.has_flat_params:
        (flat,) = copies.values()
        copies = flat.detach().split([weight.numel() for weight in optimizer.fp16_params])
    copy_of = dict(zip(optimizer.fp16_params, copies, strict=True))
    return [copy_of[weight].detach() for weight in weights]
