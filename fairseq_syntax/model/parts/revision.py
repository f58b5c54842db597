"""A change to what a module computes from its weights, which weights that were trained without it never get."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


class Revision(nn.Module):
    """It is true unless the option `opt_out` is set, or until weights are loaded that were trained without it.

    A config cannot say that, since fairseq gives an earlier release's config the defaults of today. So the weights of
    a revised module hold a mark, which reaches every model that loads them, by any command and under any task.
    """

    def __init__(self, config: object, opt_out: str) -> None:
        super().__init__()
        self.opt_out = opt_out
        self.mark: Tensor | None
        self.register_buffer("mark", None if getattr(config, opt_out) else torch.ones(1))
        self.register_load_state_dict_pre_hook(_follow_weights)

    def __bool__(self) -> bool:
        return self.mark is not None


def _follow_weights(revision: Revision, weights: Mapping[str, Tensor], prefix: str, *_: object) -> None:
    if prefix + "mark" not in weights:
        revision.mark = None


def opt_outs(model: nn.Module, weights: Mapping[str, Tensor]) -> dict[str, bool]:
    """Return the options that the model's config must record, to describe the model once it has these weights."""
    revisions = ((name, module) for name, module in model.named_modules() if isinstance(module, Revision))
    return {revision.opt_out: True for name, revision in revisions if f"{name}.mark" not in weights}
