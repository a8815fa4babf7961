"""Choosing the fastest arithmetic that a device has."""

import torch


def fast_arithmetic(device: torch.device) -> torch.autocast:
    """bfloat16 matmuls where the hardware has them (about four times as fast); elsewhere they are far slower."""
    native = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
