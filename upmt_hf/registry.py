"""The package's model names. Importing this module makes them known to transformers."""

from transformers import AutoConfig, AutoModelForCausalLM, AutoProcessor
from transformers.pipelines import PIPELINE_REGISTRY

from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.loading import BASE_MODEL
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.processing_upmt import UPMTProcessor
from upmt_hf.pipeline import UPMTPipeline
from upmt_hf.profile.profile import Profile, Recipe

__all__ = ["BASE_MODEL", "Profile", "Recipe", "UPMTConfig", "UPMTForCausalLM", "UPMTPipeline", "UPMTProcessor"]

AutoConfig.register(UPMTConfig.model_type, UPMTConfig)
AutoModelForCausalLM.register(UPMTConfig, UPMTForCausalLM)
AutoProcessor.register(UPMTConfig, UPMTProcessor)
PIPELINE_REGISTRY.register_pipeline(
    "music-transfer", UPMTPipeline, AutoModelForCausalLM, default={"model": (BASE_MODEL, "main")}, type="audio"
)
