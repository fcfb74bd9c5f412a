"""Loading a base model from JSON and safetensors, and knowing it again by its weights."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import safetensors.torch
import torch

from upmt_hf.errors import ModelError, OptionError
from upmt_hf.hub import Token, cached, fetch
from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.remi import remi

BASE_MODEL = str(Path(__file__).with_name("base"))
CONFIG, WEIGHTS = "config.json", "model.safetensors"
BY_CHECKSUM = "upmt-hf:"  # no Hub id and no path starts like this
DTYPES = {"auto": torch.float32, "float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


@dataclass(frozen=True)
class Identity:
    """Which base an adapter belongs to. Two are equal when their weights are, wherever they came from.

    Attributes:
        checksum: SHA-256 of the weights.
        hub_id: The repository, if the base came from the Hub. A local path is never kept.
        revision: Its commit.
    """

    checksum: str
    hub_id: str | None = field(default=None, compare=False)
    revision: str | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        """What an adapter's configuration calls the base. `folder_of` finds the packaged one by this name."""
        return self.hub_id or BY_CHECKSUM + self.checksum


@dataclass(frozen=True, eq=False)
class Base:
    """A model that nothing changes, and its identity."""

    model: UPMTForCausalLM
    identity: Identity

    @classmethod
    def of(cls, model: UPMTForCausalLM) -> Self:
        """Identify a model that is loaded already, such as by `AutoModelForCausalLM`."""
        checksum = _checksum(model.state_dict())
        # transformers forgets which commit it loaded, but the Hub's cache has it.
        for folder, *origin in cached(model.name_or_path):
            if (folder / WEIGHTS).is_file() and _checksum(safetensors.torch.load_file(folder / WEIGHTS)) == checksum:
                return cls(model, Identity(checksum, *origin))
        return cls(model, Identity(checksum))


def load_base(
    name_or_path: str | os.PathLike[str] = BASE_MODEL,
    *,
    revision: str | None = None,
    token: Token = None,
    device: str | int | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
) -> Base:
    """Load the packaged base, a folder or a Hub id, on the CPU and in float32 unless told otherwise.

    Raises:
        ModelError: If there is no UP-Transformer there, or it is damaged.
        OptionError: If this machine has no such device, or the dtype is unknown.
    """
    device, dtype = _device(device), _dtype(dtype)
    folder, *origin = fetch(name_or_path, [CONFIG, WEIGHTS], revision, token, ModelError)
    if missing := [name for name in (CONFIG, WEIGHTS) if not (folder / name).is_file()]:
        raise ModelError(f"{name_or_path}: not a base model, as it has no {missing[0]}")
    try:
        model = _read(folder)
    except Exception as error:  # torch and safetensors each have their own
        cause = error if isinstance(error, ModelError) else f"{WEIGHTS} is damaged or does not match {CONFIG}"
        raise ModelError(f"{name_or_path}: {cause}") from error
    identity = Identity(_checksum(model.state_dict()), *origin)
    return Base(model.to(device, dtype).eval(), identity)


def folder_of(name: str) -> str:
    """The packaged base's folder, if an `Identity.name` names its weights.

    Raises:
        ModelError: If it names other weights.
    """
    if name != load_base().identity.name:
        raise ModelError(
            "the profile was tuned on a base that is neither the packaged one nor on the Hub; "
            "load that base and use PeftModel.from_pretrained, or let the pipeline tune the profile again"
        )
    return BASE_MODEL


def read_config(path: Path) -> UPMTConfig:
    """The sizes in a config.json, and nothing else of it: other entries can point transformers at code or pickles."""
    try:
        settings = json.loads(path.read_bytes())
        config = UPMTConfig(**{name: settings[name] for name in UPMTConfig.__annotations__ if name in settings})
        model_type = settings.get("model_type", UPMTConfig.model_type)
    except Exception as error:  # the file system, JSON and the config's validators each have their own
        raise ModelError("the configuration is missing or damaged") from error
    if model_type != UPMTConfig.model_type:
        raise ModelError("not an UP-Transformer model")
    if config.vocab_size != len(remi()):
        raise ModelError("the model is for other tokens than this release uses")
    head, rest = divmod(config.hidden_size, max(config.num_attention_heads, 1))
    if rest or config.position_size % 2 or not 0 < config.position_size < head or config.sliding_window < 2:
        raise ModelError("each head must be wider than an even position_size, and sliding_window at least 2")
    return config


def _read(folder: Path) -> UPMTForCausalLM:
    """Stricter than `from_pretrained`, which would fill in missing weights at random."""
    config = read_config(folder / CONFIG)
    with torch.device("meta"):
        model = UPMTForCausalLM(config)
    weights = safetensors.torch.load((folder / WEIGHTS).read_bytes())
    model.load_state_dict(weights, assign=True)
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ModelError("some weights are not finite")
    return model


def _checksum(weights: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(weights.items()):
        digest.update(name.encode())
        digest.update(tensor.cpu().float().contiguous().numpy().data)
    return digest.hexdigest()


def _device(device: str | int | torch.device | None) -> torch.device:
    if device == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device="cpu" if device in (None, -1) else device).device
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise OptionError(f"device {device!r} is not available on this machine") from error


def _dtype(dtype: str | torch.dtype | None) -> torch.dtype:
    name = str(dtype or "auto").removeprefix("torch.")
    if name not in DTYPES:
        raise OptionError(f"dtype must be one of {', '.join(DTYPES)}, not {dtype!r}")
    return DTYPES[name]
