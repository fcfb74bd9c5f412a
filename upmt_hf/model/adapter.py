"""LoRA adapters as plain data. Each is applied to a copy of the base, so listeners never share a model's state."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Self

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from upmt_hf.errors import OptionError, ProfileError
from upmt_hf.model.loading import Identity
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.threads import borrowed_generator

if TYPE_CHECKING:  # peft is imported where it is used: a transfer with a plain adapter starts sooner without it
    from peft import LoraConfig, PeftModel

ModuleName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.]{1,100}$")]
ModuleNames = Annotated[tuple[ModuleName, ...], Field(max_length=1000)]
Rank = Annotated[int, Field(ge=1, le=256)]
Scale = Annotated[float, Field(gt=0, le=10_000)]

# Fields of `LoraConfig` that only describe it, or only choose `target_modules`.
_DESCRIPTIVE = {"task_type", "peft_version", "base_model_name_or_path", "revision", "inference_mode", "auto_mapping"}
_TARGETING = {"target_modules", "exclude_modules", "layers_to_transform", "layers_pattern"}
_PREFIX, _DOWN, _UP = "base_model.model.", ".lora_A.weight", ".lora_B.weight"  # of the tensors' names


class Lora(BaseModel):
    """The fields of peft's `LoraConfig` that a profile may hold: none names code to import or is a pattern to run."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    r: Rank = 8
    lora_alpha: Scale = 16
    target_modules: ModuleNames = ("qkv_proj", "o_proj", "up_proj", "down_proj", "lm_head")
    lora_dropout: float = Field(default=0, ge=0, lt=1)
    init_lora_weights: bool | Literal["gaussian", "orthogonal"] = True
    use_rslora: bool = False
    use_dora: bool = False
    fan_in_fan_out: bool = False
    bias: Literal["none", "all", "lora_only"] = "none"
    modules_to_save: ModuleNames | None = None
    rank_pattern: dict[ModuleName, Rank] = Field(default={}, max_length=100)
    alpha_pattern: dict[ModuleName, Scale] = Field(default={}, max_length=100)

    @classmethod
    def of(cls, config: "LoraConfig", model: nn.Module) -> Self:
        """A user's configuration, with its targets spelled out as the modules of `model` that they match.

        Raises:
            OptionError: If it matches nothing, or sets a field that a profile cannot hold.
        """
        from peft import LoraConfig, get_peft_model

        if not isinstance(config, LoraConfig):
            raise OptionError(f"lora_config must be a peft.LoraConfig, not {type(config).__name__}")
        given, usual = config.to_dict(), LoraConfig().to_dict()
        for name in sorted(given.keys() - cls.model_fields.keys() - _DESCRIPTIVE - _TARGETING):
            if given[name] != usual[name]:
                raise OptionError(f"lora_config: a profile cannot hold `{name}`")
        config = copy.deepcopy(config)
        config.target_modules = config.target_modules or set(cls().target_modules)
        try:
            lora = cls(**{name: given[name] for name in cls.model_fields.keys() - _TARGETING})
            with borrowed_generator():
                targets = get_peft_model(copy.deepcopy(model), config).targeted_module_names
        except ValueError as error:
            raise OptionError(f"lora_config: {' '.join(str(error).split())[:200]}") from error
        return lora.model_copy(update={"target_modules": tuple(targets)})

    def peft_config(self, base: Identity | None = None) -> "LoraConfig":
        """A new `LoraConfig`, which names the base only if that is on the Hub."""
        from peft import LoraConfig

        origin = {"base_model_name_or_path": base.hub_id, "revision": base.revision} if base else {}
        return LoraConfig(task_type="CAUSAL_LM", **self.model_dump(mode="json"), **origin)

    def attached(self, model: nn.Module) -> "PeftModel":
        """A float32 copy of a model with a new adapter, which is drawn from torch's global generator."""
        from peft import get_peft_model

        return get_peft_model(copy.deepcopy(model).float(), self.peft_config())


@dataclass(frozen=True, eq=False)
class Adapter:
    """A trained adapter.

    Attributes:
        lora: Its shape.
        tensors: Its weights, on the CPU, named as in peft's `adapter_model.safetensors`.
        base: The only base that it may be applied to.
    """

    lora: Lora
    tensors: dict[str, Tensor]
    base: Identity

    @property
    def config(self) -> "LoraConfig":
        """Its shape, as peft describes it."""
        return self.lora.peft_config(self.base)


def adapter_tensors(model: "PeftModel") -> dict[str, Tensor]:
    """The weights that an adapter adds to its base."""
    from peft import get_peft_model_state_dict

    tensors = get_peft_model_state_dict(model, save_embedding_layers=False)
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def merged(model: UPMTForCausalLM, adapter: Adapter) -> UPMTForCausalLM:
    """A new plain model with the adapter folded into its weights, on the same device and in the same dtype.

    The caller checks that `adapter.base` is the model's identity.

    Raises:
        ProfileError: If the tensors are not those of such an adapter.
    """
    lora = adapter.lora
    special = lora.use_dora or lora.bias != "none" or lora.modules_to_save or lora.rank_pattern or lora.alpha_pattern
    is_plain = not special and all(name.endswith((_DOWN, _UP)) for name in adapter.tensors)
    try:
        return (_folded if is_plain else _merged_by_peft)(model, adapter).to(model.dtype).eval()
    except (ValueError, TypeError) as error:
        raise ProfileError("the profile is damaged: its adapter does not fit the base that it names") from error


@torch.no_grad()
def _folded(model: UPMTForCausalLM, adapter: Adapter) -> UPMTForCausalLM:
    """W + scale * B A for each linear layer that the adapter targets."""
    lora, tuned = adapter.lora, copy.deepcopy(model).float()
    endings = tuple(f".{target}" for target in lora.target_modules)
    layers = {_PREFIX + name: each for name, each in tuned.named_modules() if f".{name}".endswith(endings)}
    if not all(isinstance(layer, nn.Linear) for layer in layers.values()):
        raise ValueError("it targets a layer that is not linear")
    downs = {name + _DOWN: (lora.r, layer.in_features) for name, layer in layers.items()}
    ups = {name + _UP: (layer.out_features, lora.r) for name, layer in layers.items()}
    _check_shapes(adapter, {**downs, **ups})
    scale = lora.lora_alpha / (lora.r**0.5 if lora.use_rslora else lora.r)
    for name, layer in layers.items():
        layer.weight.addmm_(*(adapter.tensors[name + half].to(layer.weight) for half in (_UP, _DOWN)), alpha=scale)
        if not layer.weight.sum().isfinite():
            raise ValueError("its weights overflow")
    return tuned


def _merged_by_peft(model: UPMTForCausalLM, adapter: Adapter) -> UPMTForCausalLM:
    from peft import set_peft_model_state_dict

    with borrowed_generator():
        tuned = adapter.lora.attached(model)
    _check_shapes(adapter, _shapes(adapter_tensors(tuned)))
    set_peft_model_state_dict(tuned, dict(adapter.tensors))
    return tuned.merge_and_unload(safe_merge=True)


def _check_shapes(adapter: Adapter, expected: dict[str, tuple[int, ...]]) -> None:
    if _shapes(adapter.tensors) != expected:
        raise ValueError("other tensors than its configuration describes")


def _shapes(tensors: dict[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}
