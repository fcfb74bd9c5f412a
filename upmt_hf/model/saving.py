"""The files of a base, for a folder or the Hub. None of them records a local path."""

import os
import tempfile
from pathlib import Path

import safetensors.torch
from transformers import GenerationConfig

from upmt_hf import hub
from upmt_hf.errors import ModelError
from upmt_hf.files import write_atomically
from upmt_hf.model.configuration_upmt import UPMTConfig
from upmt_hf.model.loading import CONFIG, WEIGHTS, read_config
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.model.processing_upmt import UPMTProcessor

# With these, `trust_remote_code=True` loads the model where the package is not installed.
CODE = ("configuration_upmt.py", "modeling_upmt.py")
AUTO_MAP = {
    "AutoConfig": "configuration_upmt.UPMTConfig",
    "AutoModel": "modeling_upmt.UPMTModel",
    "AutoModelForCausalLM": "modeling_upmt.UPMTForCausalLM",
}


CREDITS = Path(__file__).parents[1] / "CREDITS.md"


def base_files(model: UPMTForCausalLM) -> dict[str, bytes]:
    """The model's weights, configuration and code, the processor's files and the package's credits, by name."""
    settings = {name: getattr(model.config, name) for name in UPMTConfig.__annotations__}
    config = UPMTConfig(**settings, architectures=[UPMTForCausalLM.__name__], auto_map=AUTO_MAP, dtype=model.dtype)
    with tempfile.TemporaryDirectory() as scratch:
        for part in (config, GenerationConfig.from_model_config(config), UPMTProcessor()):
            part.save_pretrained(scratch)
        files = {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}
    files[WEIGHTS] = safetensors.torch.save(model.state_dict(), {"format": "pt"})
    files[CREDITS.name] = CREDITS.read_bytes()  # a base usually starts from the packaged weights
    return files | {name: Path(__file__).with_name(name).read_bytes() for name in CODE}


def save_base(model: UPMTForCausalLM, folder: str | os.PathLike[str]) -> None:
    """Write a base into a folder. An earlier base there is replaced, and nothing else is.

    Raises:
        UPMTError: If the folder cannot be written, or holds another model or a profile.
    """
    folder, files = Path(folder).expanduser(), base_files(model)
    # transformers would apply an adapter that lies beside a base.
    if taken := [name for name in (*files, "adapter_config.json") if os.path.lexists(folder / name)]:
        try:
            read_config(folder / CONFIG)
        except ModelError:
            raise ModelError(f"{folder}: this folder has a {taken[0]} and is not a base; choose another") from None
    for name, data in files.items():
        write_atomically(folder / name, data)


def push_base(
    model: UPMTForCausalLM,
    repo_id: str,
    *,
    card: bytes | None = None,
    private: bool = True,
    token: hub.Token = None,
    revision: str | None = None,
    message: str = "Upload base",
) -> hub.Pushed:
    """Upload a base. An earlier base there is replaced, and without a `card` its README stays.

    Raises:
        ModelError: If the Hub refuses, or the repository holds other work, or it is public and `private` is set.
    """
    files = base_files(model) | ({"README.md": card} if card else {})
    mark = UPMTConfig.model_type
    return hub.push(
        repo_id, files, mark=mark, private=private, token=token, message=message, error=ModelError, revision=revision
    )
