import json
import runpy
import sys
from pathlib import Path

import pytest
from huggingface_hub import ModelCard, constants

from tests.models import random_lead, same_tensors
from upmt_hf.errors import ProfileError
from upmt_hf.model.loading import Base, load_base
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.profile.profile import CARD, CONFIG, PROFILE, WEIGHTS, Profile, Recipe
from upmt_hf.training.personalize import personalize


@pytest.fixture
def publish(hub, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["publish.py", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(Path(__file__).parents[1] / "scripts/publish.py"), run_name="__main__")
        assert not stop.value.code

    return run


def test_round_trip_is_private_and_quiet(hub, tiny_profile, capfd):
    assert tiny_profile.push_to_hub("ann/taste") == f"{hub.url}/ann/taste"
    repo = hub.repos["ann/taste"]
    assert repo.private
    assert set(repo.files) == {PROFILE, WEIGHTS, CONFIG, CARD}
    assert not any(hub.token.encode() in data for data in repo.files.values())
    assert same_tensors(Profile.from_pretrained("ann/taste").adapter.tensors, tiny_profile.adapter.tensors)
    assert capfd.readouterr() == ("", "")


def test_revisions(hub, tiny_profile):
    tiny_profile.push_to_hub("ann/taste")
    first = hub.repos["ann/taste"].head
    Profile([random_lead(1)]).push_to_hub("ann/taste")
    assert set(hub.repos["ann/taste"].files) == {PROFILE, CARD}
    assert Profile.from_pretrained("ann/taste").adapter is None
    assert Profile.from_pretrained("ann/taste", revision=first).adapter
    with pytest.raises(ProfileError, match="no such revision"):
        Profile.from_pretrained("ann/taste", revision="v9")


def test_a_private_push_to_a_public_repository_is_refused(hub, tiny_profile):
    tiny_profile.push_to_hub("ann/taste", private=False)
    head = hub.repos["ann/taste"].head
    for options in ({}, {"private": None}):
        with pytest.raises(ProfileError, match="is public"):
            Profile([random_lead(1)]).push_to_hub("ann/taste", **options)
    assert hub.repos["ann/taste"].head == head


def test_a_public_push_does_not_expose_a_private_history(hub, tiny_profile):
    tiny_profile.push_to_hub("ann/taste")
    with pytest.warns(UserWarning, match="stays private"):
        tiny_profile.push_to_hub("ann/taste", private=False)


def test_tokens(hub, tiny_profile, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(ProfileError, match="needs a Hub token"):
        tiny_profile.push_to_hub("ann/taste")
    with pytest.raises(ProfileError, match="refused the token"):
        tiny_profile.push_to_hub("ann/taste", token="hf_expired")
    assert not hub.repos
    tiny_profile.push_to_hub("ann/taste", token=hub.token)
    with pytest.raises(ProfileError, match="a private one needs a token"):
        Profile.from_pretrained("ann/taste")
    assert Profile.from_pretrained("ann/taste", token=hub.token).adapter


@pytest.mark.parametrize(
    ("name", "cause"),
    [("ann/nothing", "no such Hub repository"), ("nothing", "no such folder"), ("../a/b", "not a Hub id")],
)
def test_a_missing_repository(hub, name, cause):
    with pytest.raises(ProfileError, match=f"^{name}: [^\n]*{cause}[^\n]*$"):
        Profile.from_pretrained(name)


def test_offline(hub, tiny_profile, monkeypatch):
    tiny_profile.push_to_hub("ann/cached")
    tiny_profile.push_to_hub("ann/uncached")
    Profile.from_pretrained("ann/cached")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Profile.from_pretrained("ann/cached").adapter
    with pytest.raises(ProfileError, match="cache holds no copy"):
        Profile.from_pretrained("ann/uncached")
    with pytest.raises(ProfileError, match="cannot be reached"):
        tiny_profile.push_to_hub("ann/cached")


def test_a_profile_records_its_published_base(hub, publish, tiny_base, tiny_base_dir):
    publish("base", "lab/base", "--model", tiny_base_dir, "--public")
    repo = hub.repos["lab/base"]
    assert not repo.private
    assert ModelCard(repo.files[CARD].decode()).data.license == "mit"
    assert {Path(name).suffix for name in repo.files} == {".json", ".safetensors", ".md"}

    for base in (load_base("lab/base"), Base.of(UPMTForCausalLM.from_pretrained("lab/base"))):
        assert base.identity == tiny_base.identity
        personalize(base, [random_lead()], Recipe(steps=1)).push_to_hub("ann/taste")
        recorded, files = Profile.from_pretrained("ann/taste").adapter.base, hub.repos["ann/taste"].files
        assert (recorded.hub_id, recorded.revision) == ("lab/base", repo.head)
        assert json.loads(files[CONFIG])["base_model_name_or_path"] == "lab/base"
        assert ModelCard(files[CARD].decode()).data.base_model == ["lab/base"]
