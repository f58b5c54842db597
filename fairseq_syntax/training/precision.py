"""--precision: the type of the matrix products, over float32 weights."""

import logging
from typing import Any

import torch

from fairseq_syntax.common.errors import InputError
from fairseq_syntax.common.tensors.hardware import has_native_bfloat16
from fairseq_syntax.model.kernels.base import Setting
from fairseq_syntax.model.kernels.packing import has_int8_products

logger = logging.getLogger(__name__)

PRECISIONS = ("auto", "fp32", "bf16", "int8")


def uses_bfloat16(cfg: Any, device: torch.device) -> bool:
    """Check --precision in the task's config, and tell whether the products are in bfloat16."""
    if cfg.bf16:
        raise InputError("fairseq's --bf16 is for TPUs. Give --precision bf16 instead.")
    if cfg.precision not in PRECISIONS:
        raise InputError(f"--precision {cfg.precision} is unknown. Choose from {', '.join(PRECISIONS)}.")
    float16 = cfg.fp16 or cfg.amp
    if cfg.precision == "auto":
        return not float16 and has_native_bfloat16(device)
    if cfg.precision != "fp32" and float16:
        raise InputError(f"--precision {cfg.precision} cannot go with --fp16 or --amp. Give one of them.")
    if cfg.precision == "int8" and not cfg.path:
        raise InputError(
            "--precision int8 is for decoding with fairseq-generate, fairseq-interactive or an exported model. "
            "Choose fp32, bf16 or auto."
        )
    if cfg.precision == "int8" and not has_int8_products(device):
        raise InputError("--precision int8 needs an x86 processor. Add --cpu on one, or choose another precision.")
    if cfg.precision == "bf16" and not has_native_bfloat16(device):
        logger.warning("this %s has no native bfloat16, so --precision bf16 will be slow", device.type.upper())
    return cfg.precision == "bf16"


def training_setting(cfg: Any, device: torch.device, bfloat16: bool) -> Setting:
    """Return the types in which the kernels will be called. Only --fp16 makes the weights narrow too."""
    if bfloat16:
        return Setting(device, torch.bfloat16)
    if cfg.fp16:
        return Setting(device, torch.float16, torch.float16)
    return Setting(device, torch.float16 if cfg.amp and device.type == "cuda" else torch.float32)


def precision_name(setting: Setting) -> str:
    """Name the precision that training really has. On a CPU, for example, --amp does nothing."""
    if setting.weights == torch.float16:
        return "fp16"
    return {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "amp"}[setting.products]


def decoding_precision(cfg: Any, bfloat16: bool) -> str:
    """Return the precision to decode in.

    A task without --path has the training's config, as under `from_pretrained`, and decodes in float32.
    """
    if not cfg.path:
        return "fp32"
    return "bf16" if bfloat16 else "int8" if cfg.precision == "int8" else "fp32"
