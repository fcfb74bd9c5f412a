"""When bfloat16 is faster than float32."""

import torch

_BFLOAT16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16")


def gains_from_bfloat16(device: torch.device) -> bool:
    """A CPU with instructions for it multiplies matrices about three times as fast; any other is much slower."""
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, _BFLOAT16_INSTRUCTIONS))
