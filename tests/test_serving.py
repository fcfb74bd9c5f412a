"""One base, many profiles: threads, other bases and several processes."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch

from tests.launching import accelerate_launch
from tests.models import logits, random_lead, save_tiny_base
from upmt_hf import Profile, UPMTPipeline
from upmt_hf.model.loading import Base
from upmt_hf.music.notation import lead_to_midi
from upmt_hf.training.personalize import personalize

SONG, FAVORITE = (lead_to_midi(random_lead(seed)) for seed in (1, 2))


def test_threads_never_get_each_others_adapter(pipe, tiny_profile):
    # The profiles differ in nothing but their adapters, and the paper's method samples from the model.
    recipe = tiny_profile.recipe.model_copy(update={"method": "paper"})
    adapters = [personalize(pipe.base, [random_lead(seed)], recipe).adapter for seed in range(3)]

    def profiles():
        return [replace(tiny_profile, recipe=recipe, adapter=adapter) for adapter in adapters]

    def transfer(profile):
        return pipe(SONG, profile=profile).midi

    alone = list(map(transfer, profiles()))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(transfer, profiles() * 4)) == alone * 4
    assert len(set(alone)) == 3
    assert Base.of(pipe.model).identity == pipe.base.identity


@pytest.mark.parametrize("shape", [{}, {"hidden_size": 48}], ids=["same shape", "wider"])
def test_a_profile_outlives_its_base(tiny_profile, tmp_path, shape):
    tiny_profile.save_pretrained(tmp_path / "me")
    profile = Profile.from_pretrained(tmp_path / "me")
    better = UPMTPipeline.from_pretrained(save_tiny_base(tmp_path / "better", seed=1, **shape))
    with pytest.warns(UserWarning, match="another base"):
        result = better(SONG, profile=profile)
    fresh = personalize(better.base, profile.favorites, profile.recipe)
    assert torch.equal(logits(better.tuned_model(profile)), logits(better.tuned_model(fresh)))
    assert result.midi == better(SONG, profile=fresh).midi


def test_a_launched_transfer_splits_its_inputs(pipe, tiny_base_dir, tmp_path):
    (tmp_path / "favorite.mid").write_bytes(FAVORITE)
    inputs = [tmp_path / f"{seed}.mid" for seed in range(4)]
    for seed, path in enumerate(inputs):
        path.write_bytes(lead_to_midi(random_lead(10 + seed)))
    options = ["--favorite", tmp_path / "favorite.mid", "--model", tiny_base_dir, "-o", tmp_path / "out", "--json"]
    output = accelerate_launch("-m", "upmt_hf.cli", "transfer", *inputs, *options).strip()

    first, end = json.JSONDecoder().raw_decode(output)
    assert [len(first), len(json.loads(output[end:]))] == [2, 2]
    profile = pipe.personalize(FAVORITE)
    for path in inputs:
        assert (tmp_path / "out" / path.name).read_bytes() == pipe(path, profile=profile).midi


def test_libraries_load_only_when_they_are_needed(tiny_profile, tiny_base_dir, tmp_path):
    tiny_profile.save_pretrained(tmp_path)
    code = f"""
import sys, upmt_hf, upmt_hf.music.analysis
assert upmt_hf.UPMTError and "torch" not in sys.modules
upmt_hf.UPMTPipeline.from_pretrained({str(tiny_base_dir)!r})({SONG!r}, profile={str(tmp_path)!r})
assert not {{"datasets", "transformers.trainer"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
