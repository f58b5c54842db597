"""fairseq's Adam on torch's fused kernel, with multi-tensor scaling and clipping."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.adam import FairseqAdam, FairseqAdamConfig
from torch import Tensor, nn

from fairseq_syntax.common.errors import InputError

ENDLESS_STEPS = 1e12


@dataclass
class FusedAdamConfig(FairseqAdamConfig):
    pass


@register_optimizer("fused_adam", dataclass=FusedAdamConfig)
class FusedAdam(FairseqAdam):
    """This optimizer takes the flags of `adam`, and makes the same updates."""

    def __init__(self, cfg: FusedAdamConfig, params: Iterable[nn.Parameter]) -> None:
        FairseqOptimizer.__init__(self, cfg)
        if cfg.fp16_adam_stats:
            raise InputError("--fp16-adam-stats needs apex and --optimizer adam. Leave it out.")
        self._optimizer = torch.optim.AdamW(params, fused=True, **self.optimizer_config)

    @property
    def supports_flat_params(self) -> bool:
        return True

    @property
    def supports_memory_efficient_fp16(self) -> bool:
        """fairseq asks only when that flag is given. The fused kernel would keep Adam's moments in float16."""
        raise InputError("--memory-efficient-fp16 cannot go with --optimizer fused_adam. Give --fp16, or adam.")

    def load_state_dict(self, state_dict: dict[str, Any], optimizer_overrides: Any = None) -> None:
        super().load_state_dict(state_dict, optimizer_overrides)
        # The fused kernel checks no shapes, and would write past the end of a moment.
        if any(state["exp_avg"].shape != weight.shape for weight, state in self.optimizer.state.items()):
            raise InputError("the checkpoint has other labels than the data-bin. Add --reset-optimizer.")

    def _gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self.params if parameter.grad is not None]

    def multiply_grads(self, c: float | Tensor) -> None:
        if gradients := self._gradients():
            torch._foreach_mul_(gradients, c)

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        norm = nn.utils.get_total_norm(self._gradients(), foreach=True)
        # The trainer checks and logs the norm next. On a GPU, each of those steps would be a launch or another wait.
        norm = (aggregate_norm_fn(norm) if aggregate_norm_fn else norm).cpu()
        if max_norm > 0 and (factor := max_norm / (norm + 1e-6)) < 1:
            self.multiply_grads(factor.item())
        return norm

    def count_updates(self, more: int) -> None:
        for group in self.param_groups:
            # fairseq adds epsilon before it corrects the variance's bias, and torch after.
            group["updates"] = group.get("updates", 0) + more
            group["eps"] = self.cfg.adam_eps / math.sqrt(1 - group["betas"][1] ** max(group["updates"], 1))

    def step(self, closure: Any = None, scale: float = 1.0, groups: Any = None) -> None:
        self.count_updates(1)
        super().step(closure, scale, groups)

    def moments(self, weight: Tensor) -> dict[str, Tensor]:
        """Return a weight's state, as torch would make it at the first step."""
        if not (state := self.optimizer.state[weight]):
            state["step"] = torch.zeros((), device=weight.device)
            state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(weight), torch.zeros_like(weight)
        return state

    @torch.no_grad()
    def step_on_device(
        self, weights: list[Tensor], gradients: list[Tensor], divisor: Tensor, rate: Tensor, skip: Tensor
    ) -> None:
        """Do what `step` does with the gradients over `divisor`, or nothing if `skip` is 1. A graph can replay this.

        The kernel takes epsilon from the host, so the corrections of the moments' bias cannot go into it. They go into
        the rate instead, and the kernel is told of so many steps that it makes none of its own.
        """
        (group,), states = self.param_groups, [self.moments(weight) for weight in weights]
        (beta1, beta2), counts = group["betas"], [state["step"] for state in states]
        torch._foreach_add_(counts, [1 - skip] * len(counts))
        count = counts[0].double()
        corrected = (rate * (1 - beta2**count).sqrt() / (1 - beta1**count)).float()
        if group["weight_decay"]:
            torch._foreach_mul_(weights, 1 - rate * group["weight_decay"] * (1 - skip))
        torch._fused_adam_(
            weights,
            gradients,
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [torch.full_like(rate, ENDLESS_STEPS)] * len(weights),
            lr=corrected,
            beta1=beta1,
            beta2=beta2,
            weight_decay=0.0,
            eps=self.cfg.adam_eps,
            amsgrad=False,
            maximize=False,
            grad_scale=divisor,
            found_inf=skip,
        )
