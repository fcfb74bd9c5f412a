"""The package's model names. Importing this module makes them known to transformers."""

from typing import Any

from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.loading import BASE_MODEL, BY_CHECKSUM, folder_of
from upmt_hf.model.modeling_upmt import UPMTForCausalLM, UPMTModel
from upmt_hf.model.processing_upmt import UPMTProcessor
from upmt_hf.pipeline import UPMTPipeline
from upmt_hf.profile.profile import Profile, Recipe

__all__ = [
    "BASE_MODEL",
    "Profile",
    "Recipe",
    "UPMTConfig",
    "UPMTForCausalLM",
    "UPMTModel",
    "UPMTPipeline",
    "UPMTProcessor",
]

AutoConfig.register(UPMTConfig.model_type, UPMTConfig)
AutoModel.register(UPMTConfig, UPMTModel)
AutoModelForCausalLM.register(UPMTConfig, UPMTForCausalLM)
AutoProcessor.register(UPMTConfig, UPMTProcessor)
PIPELINE_REGISTRY.register_pipeline(
    "music-transfer", UPMTPipeline, AutoModelForCausalLM, default={"model": (BASE_MODEL, "main")}, type="audio"
)


def resolved(name: Any) -> Any:
    """What transformers should load for a name: a folder, if a profile names its base by checksum."""
    return folder_of(name) if isinstance(name, str) and name.startswith(BY_CHECKSUM) else name
