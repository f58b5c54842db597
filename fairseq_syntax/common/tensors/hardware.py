"""Which device to use, and what it can do."""

import torch


def best_device(cpu: bool = False) -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() and not cpu else "cpu")


def has_native_bfloat16(device: torch.device) -> bool:
    """Tell whether the device computes in bfloat16 itself. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def onednn_takes_bfloat16() -> bool:
    """Tell whether torch's library of CPU kernels can compute in bfloat16 here, natively or by emulation."""
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
