import json
import shutil

import pytest
import safetensors.torch
import torch

from tests.models import logits, save_tiny_base
from upmt_hf.errors import ModelError, OptionError
from upmt_hf.model.loading import Base, load_base
from upmt_hf.model.modeling_upmt import UPMTForCausalLM


@pytest.fixture
def folder(tiny_base_dir, tmp_path):
    return shutil.copytree(tiny_base_dir, tmp_path / "base")


def test_loads_what_transformers_loads(tiny_base, tiny_base_dir):
    stock = UPMTForCausalLM.from_pretrained(tiny_base_dir)
    assert torch.equal(logits(tiny_base.model), logits(stock))
    assert Base.of(stock).identity == tiny_base.identity
    assert Base.of(stock).identity.hub_id is None


def test_identity_follows_the_weights_and_not_the_place_or_dtype(tiny_base, folder, tmp_path):
    rounded = load_base(folder, dtype="bfloat16", device="cpu")
    assert rounded.model.dtype == torch.bfloat16
    assert rounded.identity == tiny_base.identity != load_base(save_tiny_base(tmp_path / "other", seed=1)).identity


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "gpt2"}, "not an UP-Transformer"),
        ({"vocab_size": 100}, "other tokens"),
        ({"num_hidden_layers": 3}, "does not match"),
        ({"hidden_size": "wide"}, "damaged"),
        ({"position_size": 64}, "position_size"),
    ],
)
def test_a_wrong_config(folder, change, cause):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelError, match=cause):
        load_base(folder)


def test_damaged_weights(folder):
    path = folder / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    weights["lm_head.bias"][0] = torch.nan
    for data in (path.read_bytes()[:-9], safetensors.torch.save(weights)):
        path.write_bytes(data)
        with pytest.raises(ModelError, match=r"damaged|not finite"):
            load_base(folder)


def test_a_pickle_is_never_opened(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ModelError, match=r"no model\.safetensors"):
        load_base(folder)


@pytest.mark.parametrize("options", [{"device": "cuda:99"}, {"device": "abacus"}, {"dtype": torch.int8}])
def test_a_device_or_dtype_that_cannot_be_had(tiny_base_dir, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        load_base(tiny_base_dir, **options)
