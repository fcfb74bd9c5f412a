"""When bfloat16 is faster than float32."""

import os

import torch

_BFLOAT16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16")

# torch and oneDNN each keep the kernels of 1,024 shapes, which in bfloat16 adds about 140 MB with every new favorite.
# Both read their limit at the first multiplication, and have no other way to set it. oneDNN's cache alone is enough.
os.environ.setdefault("LRU_CACHE_CAPACITY", "1")
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "384")


def gains_from_bfloat16(device: torch.device) -> bool:
    """A CPU with instructions for it multiplies matrices about three times as fast; any other is much slower."""
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, _BFLOAT16_INSTRUCTIONS))
