"""Lets stock fairseq models run in an ensemble with ours."""

from typing import Any

from fairseq.models import BaseFairseqModel
from torch import nn


def hide_syntax_from(model: BaseFairseqModel) -> None:
    """Keep the batch's layers from a stock model in a mixed ensemble, since it fails on an unknown input."""
    model.register_forward_pre_hook(_drop_syntax, with_kwargs=True)
    if (encoder := getattr(model, "encoder", None)) is not None:  # the generator goes around the hooks
        encode = encoder.forward_torchscript
        encoder.forward_torchscript = lambda net_input: encode(_without_syntax(net_input))


def _drop_syntax(model: nn.Module, args: tuple, kwargs: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
    return args, _without_syntax(kwargs)


def _without_syntax(net_input: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in net_input.items() if name != "syntax"}
