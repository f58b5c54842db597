"""The output layer and the loss on their own, forward and backward."""

from functools import partial
from typing import Any

import torch
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss

from benchmarks.speed.instruments import in_turns, peak_bytes, rates
from fairseq_syntax.model.kernels.loss import smoothed_loss

TOKENS, VOCABULARY, DIM = 4096, 32_000, 512


def compare_loss(device: str, rounds: int) -> list[dict[str, Any]]:
    features = torch.randn(TOKENS, DIM, device=device, requires_grad=True)
    targets = torch.randint(4, VOCABULARY, (TOKENS,), device=device)
    output = torch.nn.Linear(DIM, VOCABULARY, device=device)
    losses = {
        "stock criterion": lambda: label_smoothed_nll_loss(output(features).log_softmax(-1), targets, 0.1, 1),
        "fused criterion": lambda: smoothed_loss(
            features, output.weight, output.bias, targets, targets.ne(1), 0.1, fused=True
        ),
    }

    def differentiate(loss: Any) -> None:
        torch.autograd.grad(loss()[0], [features, *output.parameters()])

    work = {name: partial(differentiate, loss) for name, loss in losses.items()}
    rows = rates(in_turns(work, device, rounds), TOKENS, "tokens/s")
    return [row | {"peak MB": peak_bytes(work[row["contender"]], device) / 1e6} for row in rows]
