import subprocess
import sys

import pytest
import torch
from peft import AutoPeftModelForCausalLM

from tests.models import logits, random_lead
from upmt_hf.errors import ModelError
from upmt_hf.model.adapter import merged
from upmt_hf.model.loading import load_base
from upmt_hf.model.saving import save_base
from upmt_hf.profile.profile import Recipe
from upmt_hf.training.personalize import personalize

# One process for two stories, as each start costs seconds: a stranger without the package, who then imports it.
AFTER_TRANSFORMERS = """
import sys
from transformers import AutoModel, AutoModelForCausalLM, AutoProcessor
alone = AutoModelForCausalLM.from_pretrained(sys.argv[1], trust_remote_code=True)
assert alone.generate(max_new_tokens=3, min_new_tokens=3).shape == (1, 4)
assert type(AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True)).__name__ == "UPMTModel"
assert "upmt_hf" not in sys.modules
import upmt_hf
assert type(AutoProcessor.from_pretrained(sys.argv[1])) is upmt_hf.UPMTProcessor
assert type(AutoModel.from_pretrained(sys.argv[1])) is upmt_hf.UPMTModel
assert type(AutoModelForCausalLM.from_pretrained(sys.argv[1])) is upmt_hf.UPMTForCausalLM
"""
BEFORE_TRANSFORMERS = """
import sys
import upmt_hf
assert not {"torch", "transformers"} & sys.modules.keys()
from transformers import pipeline
assert type(pipeline("music-transfer", model=sys.argv[1])) is upmt_hf.UPMTPipeline
"""


@pytest.fixture
def saved(tiny_base, tmp_path):
    save_base(tiny_base.model, tmp_path / "base")
    return tmp_path / "base"


@pytest.mark.parametrize("program", [AFTER_TRANSFORMERS, BEFORE_TRANSFORMERS], ids=["after", "before"])
def test_importing_the_package_is_enough(saved, program):
    subprocess.run([sys.executable, "-c", program, saved], check=True, stdin=subprocess.DEVNULL)


def test_a_saved_base_loads_again_and_names_no_path(saved, tiny_base, tiny_base_dir):
    save_base(type(tiny_base.model).from_pretrained(tiny_base_dir), saved)
    assert load_base(saved).identity == tiny_base.identity
    for folder in (saved, tiny_base_dir):
        assert not any(str(folder.parent).encode() in path.read_bytes() for path in saved.iterdir())


def test_a_base_is_not_saved_over_other_work(tiny_base, tiny_profile, tmp_path):
    tiny_profile.save_pretrained(tmp_path / "me")
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    for folder in (tmp_path, tmp_path / "me"):
        with pytest.raises(ModelError, match="not a base"):
            save_base(tiny_base.model, folder)


def test_peft_finds_the_packaged_base_and_takes_no_other_for_it(tiny_profile, tmp_path):
    base = load_base()
    profile = personalize(base, [random_lead()], Recipe(steps=1))
    profile.save_pretrained(tmp_path)
    tuned = AutoPeftModelForCausalLM.from_pretrained(tmp_path)
    torch.testing.assert_close(logits(tuned), logits(merged(base.model, profile.adapter)), atol=1e-3, rtol=0)
    tiny_profile.save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="neither the packaged one nor on the Hub"):
        AutoPeftModelForCausalLM.from_pretrained(tmp_path)
