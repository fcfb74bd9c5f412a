"""UP-Transformer: rewrite a melody so that it echoes a favorite song.

Names that need a model load on first use. Importing the package is enough for the Auto classes and
`transformers.pipeline` to find the model.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from upmt_hf.discovery import register_on_first_use
from upmt_hf.errors import ModelError, OptionError, ProfileError, SongError, UPMTError

if TYPE_CHECKING:
    from upmt_hf.registry import (
        BASE_MODEL,
        Profile,
        Recipe,
        UPMTConfig,
        UPMTForCausalLM,
        UPMTModel,
        UPMTPipeline,
        UPMTProcessor,
    )

__all__ = [
    "BASE_MODEL",
    "ModelError",
    "OptionError",
    "Profile",
    "ProfileError",
    "Recipe",
    "SongError",
    "UPMTConfig",
    "UPMTError",
    "UPMTForCausalLM",
    "UPMTModel",
    "UPMTPipeline",
    "UPMTProcessor",
]

register_on_first_use()


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("upmt-hf")
    if name in __all__:
        return getattr(import_module("upmt_hf.registry"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
