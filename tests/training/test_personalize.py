import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from accelerate import PartialState
from peft import LoraConfig, PeftModel
from transformers import GPT2Config, GPT2LMHeadModel

from tests.models import logits, random_lead, same_tensors, tiny_model
from upmt_hf.errors import OptionError
from upmt_hf.model.adapter import merged
from upmt_hf.model.loading import Base, load_base
from upmt_hf.model.processing_upmt import UPMTProcessor
from upmt_hf.model.remi import remi
from upmt_hf.profile.profile import Profile, Recipe
from upmt_hf.training.data import collate
from upmt_hf.training.lessons import Lessons
from upmt_hf.training.personalize import fine_tune, personalize

QUICK = Recipe(steps=3, learning_rate=0.02)


def test_learns_the_favorite_and_leaves_the_base_alone(tiny_base, tiny_profile):
    batch = collate(Lessons(tiny_profile.favorites, tiny_profile.recipe).epoch())
    assert merged(tiny_base.model, tiny_profile.adapter)(**batch).loss < tiny_base.model(**batch).loss - 0.2
    assert Base.of(tiny_base.model).identity == tiny_base.identity
    assert not tiny_base.model.training


def test_a_seed_gives_one_adapter_also_among_threads(tiny_base, tiny_profile):
    def tensors(seed):
        merged(tiny_base.model, tiny_profile.adapter)
        return personalize(tiny_base, [random_lead(notes=200)], Recipe(steps=2, seed=seed)).adapter.tensors

    alone = [tensors(seed) for seed in (0, -1)]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(tensors, (0, -1, 0)))
    assert all(map(same_tensors, together, alone * 2))
    assert not same_tensors(*alone)


def test_leaves_no_trace(tiny_base, tmp_path, monkeypatch, capfd, recwarn):
    def state():
        numpy = np.random.get_state()[1].tolist()  # noqa: NPY002
        return random.getstate(), numpy, torch.get_rng_state().tolist(), dict(PartialState._shared_state)

    monkeypatch.chdir(tmp_path)
    before = state()
    with torch.inference_mode():
        merged(tiny_base.model, personalize(tiny_base, [random_lead()], QUICK).adapter)
    assert state() == before
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert not recwarn.list


@pytest.mark.parametrize("notes", [1, 3000])
def test_the_default_takes_the_same_steps_for_any_length(tiny_base, notes):
    calls = []
    personalize(tiny_base, [random_lead(notes=notes)], QUICK, progress=lambda *call: calls.append(call))
    assert calls == [(1, 3), (2, 3), (3, 3)]


def test_the_paper_stops_at_the_first_loss_below_its_limit(tiny_base):
    recipe = Recipe.preset("paper", learning_rate=0.01)
    assert (recipe.alpha, recipe.segment_length, recipe.epochs, recipe.steps) == (0.01, 128, 200, None)
    *earlier, last = personalize(tiny_base, [random_lead(notes=12)], recipe).losses
    assert last < 0.1 <= min(earlier)
    assert earlier[0] > 4  # nats of an untrained model, not scaled down by the weights


def test_the_plain_loss_is_cross_entropy_on_any_backbone():
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=len(remi()), n_embd=16, n_layer=1, n_head=1, bos_token_id=1, eos_token_id=2)
    )
    lead = random_lead(notes=12)
    expected = model.eval()(**UPMTProcessor()(lead, return_labels=True)).loss.item()
    first, second = fine_tune(model, [lead], Recipe.preset("paper", favorite_aware=False, epochs=2))
    assert second < first == pytest.approx(expected, abs=1e-3)


def test_a_bfloat16_base(tiny_base_dir):
    base = load_base(tiny_base_dir, dtype=torch.bfloat16)
    assert logits(merged(base.model, personalize(base, [random_lead()], QUICK).adapter)).dtype == torch.bfloat16


@pytest.mark.parametrize(
    "settings",
    [
        None,
        {"r": 2, "lora_dropout": 0.1},
        {"target_modules": "all-linear", "use_dora": True, "use_rslora": True},
        {"target_modules": r".*\.1\..*_proj", "modules_to_save": ["lm_head"], "rank_pattern": {"o_proj": 3}},
        {"target_modules": ["embed_tokens", "lm_head"], "bias": "all"},
    ],
)
def test_peft_loads_a_profile_and_merging_keeps_its_logits(tiny_base, tmp_path, settings):
    config = settings and LoraConfig(**settings)
    personalize(tiny_base, [random_lead()], QUICK, lora_config=config).save_pretrained(tmp_path)
    ours = logits(merged(tiny_base.model, Profile.from_pretrained(tmp_path).adapter))
    theirs = PeftModel.from_pretrained(tiny_model(), tmp_path)
    torch.testing.assert_close(logits(theirs), ours, atol=1e-4, rtol=0)
    torch.testing.assert_close(logits(theirs.merge_and_unload()), ours, atol=1e-4, rtol=0)
    assert (ours - logits(tiny_base.model)).abs().max() > 0.1


@pytest.mark.parametrize(
    "settings", [{"target_modules": ["q_proj"]}, {"init_lora_weights": "pissa"}, {"layer_replication": [(0, 1)]}]
)
def test_a_lora_config_that_a_profile_cannot_hold(tiny_base, settings):
    with pytest.raises(OptionError, match="lora_config"):
        personalize(tiny_base, [random_lead()], QUICK, lora_config=LoraConfig(**settings))


@pytest.mark.parametrize("changes", [{"method": "best"}, {"events": "lyrics"}, {"alpha": -1}, {"alpha": np.nan}])
def test_a_bad_recipe(changes):
    with pytest.raises(OptionError, match=f"^{next(iter(changes))}[^\n]*$"):
        Recipe.preset(**changes)
