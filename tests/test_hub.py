"""Tests that take `scratch` can also run against a real Hub; see docs/hugging-face.md."""

import json
import runpy
import sys
from pathlib import Path

import pytest
from huggingface_hub import ModelCard, constants

from tests.models import random_lead, same_tensors
from upmt_hf.errors import ModelError, ProfileError
from upmt_hf.model.loading import Base, load_base
from upmt_hf.model.modeling_upmt import UPMTForCausalLM
from upmt_hf.profile.profile import CARD, CONFIG, PROFILE, WEIGHTS, Profile, Recipe
from upmt_hf.training.personalize import personalize


@pytest.fixture
def publish(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["publish.py", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(Path(__file__).parents[1] / "scripts/publish.py"), run_name="__main__")
        assert not stop.value.code

    return run


def test_round_trip_is_private_and_quiet(scratch, tiny_profile, capfd):
    url = tiny_profile.push_to_hub(scratch.id("taste"))
    assert url == f"{constants.ENDPOINT}/{scratch.id('taste')}"
    assert same_tensors(Profile.from_pretrained(scratch.id("taste")).adapter.tensors, tiny_profile.adapter.tensors)
    assert capfd.readouterr().out == ""
    assert url.private and scratch.info("taste").private
    files = scratch.files("taste")
    assert set(files) == {PROFILE, WEIGHTS, CONFIG, CARD}
    assert not any(scratch.token.encode() in data for data in files.values())


def test_revisions(scratch, tiny_profile):
    taste = scratch.id("taste")
    tiny_profile.push_to_hub(taste)
    first = scratch.info("taste").sha
    Profile([random_lead(1)]).push_to_hub(taste)
    assert set(scratch.files("taste")) == {PROFILE, CARD}
    assert Profile.from_pretrained(taste).adapter is None
    assert Profile.from_pretrained(taste, revision=first).adapter
    with pytest.raises(ProfileError, match="no such revision"):
        Profile.from_pretrained(taste, revision="v9")


def test_a_private_push_to_a_public_repository_is_refused(scratch, tiny_profile):
    assert not tiny_profile.push_to_hub(scratch.id("taste"), private=False).private
    head = scratch.info("taste").sha
    for options in ({}, {"private": None}):
        with pytest.raises(ProfileError, match="is public"):
            Profile([random_lead(1)]).push_to_hub(scratch.id("taste"), **options)
    assert scratch.info("taste").sha == head


def test_a_public_push_does_not_expose_a_private_history(scratch, tiny_profile):
    tiny_profile.push_to_hub(scratch.id("taste"))
    with pytest.warns(UserWarning, match="stays private"):
        assert tiny_profile.push_to_hub(scratch.id("taste"), private=False).private


@pytest.mark.parametrize("name", [CARD, WEIGHTS, "config.json", "model.gguf"])
def test_a_repository_that_holds_other_work_is_refused(scratch, tiny_profile, tiny_base_dir, publish, pipe, name):
    other = scratch.api.create_repo(scratch.id("other"), private=True).repo_id
    scratch.api.upload_file(path_or_fileobj=b"{}", path_in_repo=name, repo_id=other)
    for profile in (tiny_profile, Profile([random_lead()])):
        with pytest.raises(ProfileError, match="holds other work"):
            profile.push_to_hub(other)
    with pytest.raises(AssertionError, match="holds other work"):
        publish("base", other, "--model", tiny_base_dir)
    with pytest.raises(ModelError, match="holds other work"):
        pipe.push_to_hub(other)
    assert scratch.files("other") == {name: b"{}"}


def test_the_pipeline_pushes_its_base_privately(scratch, pipe):
    assert pipe.push_to_hub(scratch.id("base")).private
    assert load_base(scratch.id("base")).identity == pipe.base.identity


def test_tokens(scratch, tiny_profile, monkeypatch):
    taste = scratch.id("taste")
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(ProfileError, match="needs a Hub token"):
        tiny_profile.push_to_hub(taste)
    with pytest.raises(ProfileError, match="refused the token"):
        tiny_profile.push_to_hub(taste, token="hf_expired")
    assert not scratch.api.repo_exists(taste)
    tiny_profile.push_to_hub(taste, token=scratch.token)
    with pytest.raises(ProfileError, match="a private one needs a token"):
        Profile.from_pretrained(taste)
    assert Profile.from_pretrained(taste, token=scratch.token).adapter


def test_a_missing_repository(scratch):
    with pytest.raises(ProfileError, match="no such folder, and no such Hub repository"):
        Profile.from_pretrained(scratch.id("nothing"))


@pytest.mark.parametrize("name", ["clients/ann-smith", "ann-smith", "../clients/ann", "./a/b", Path("other/ann")])
def test_a_mistyped_path_is_not_sent_to_the_hub(hub, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("clients").mkdir()
    for load, error in ((Profile.from_pretrained, ProfileError), (load_base, ModelError)):
        with pytest.raises(error, match=f"^{name}: no such folder[^\n]*$"):
            load(name)
    assert not hub.requests


def test_a_hub_id_that_looks_like_a_path(hub, tiny_profile, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ann").mkdir()
    tiny_profile.push_to_hub("ann/taste")
    assert Profile.from_pretrained("hf://ann/taste").adapter


def test_a_gated_repository(hub, tiny_profile):
    tiny_profile.push_to_hub("ann/taste", private=False)
    hub.repos["ann/taste"].gated = True
    with pytest.raises(ProfileError, match="is gated"):
        Profile.from_pretrained("ann/taste", token=False)
    assert Profile.from_pretrained("ann/taste").adapter


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (400, "rejected the request: its reason"),
        (402, "paid plan: its reason"),
        (403, "does not allow this: its reason"),
        (429, "too many requests"),
    ],
)
@pytest.mark.parametrize("step", ["create", "preupload", "commit", "revision", "resolve"])
def test_the_hubs_answers_are_passed_on(hub, tiny_profile, status, expected, step):
    tiny_profile.push_to_hub("ann/taste")
    hub.refuse(status, "its reason", at=f"/{step}")
    with pytest.raises(ProfileError, match=f"^ann/[^\n]*{expected}[^\n]*$"):
        Profile.from_pretrained("ann/taste") if step in ("revision", "resolve") else tiny_profile.push_to_hub("ann/new")


@pytest.mark.parametrize("step", ["create", "api/models", "preupload", "commit", "revision", "resolve"])
def test_a_hub_that_hangs_is_given_up(hub, tiny_profile, monkeypatch, step):
    tiny_profile.push_to_hub("ann/taste")
    monkeypatch.setattr("upmt_hf.hub.TIMEOUT", 0.5)
    hub.hang(at=f"/{step}")
    with pytest.raises(ProfileError, match=r"did not answer within 0\.5 seconds"):
        Profile.from_pretrained("ann/taste") if step in ("revision", "resolve") else tiny_profile.push_to_hub("ann/new")


def test_the_cache_answers_when_the_hub_does_not(hub, tiny_profile, monkeypatch):
    tiny_profile.push_to_hub("ann/taste")
    Profile.from_pretrained("ann/taste")
    monkeypatch.setattr("upmt_hf.hub.TIMEOUT", 0.2)
    hub.hang()
    assert Profile.from_pretrained("ann/taste").adapter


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


def test_a_profile_records_its_published_base(scratch, publish, tiny_base, tiny_base_dir):
    base_id = scratch.id("base")
    for _ in range(2):
        publish("base", base_id, "--model", tiny_base_dir, "--public")
    repo, files = scratch.info("base"), scratch.files("base")
    assert not repo.private
    assert ModelCard(files[CARD].decode()).data.license == "mit"
    assert {Path(name).suffix for name in files} == {".json", ".safetensors", ".md", ".py"}

    for base in (load_base(base_id), Base.of(UPMTForCausalLM.from_pretrained(base_id))):
        assert base.identity == tiny_base.identity
        personalize(base, [random_lead()], Recipe(steps=1)).push_to_hub(scratch.id("taste"))
        recorded, files = Profile.from_pretrained(scratch.id("taste")).adapter.base, scratch.files("taste")
        assert (recorded.hub_id, recorded.revision) == (base_id, repo.sha)
        assert json.loads(files[CONFIG])["base_model_name_or_path"] == base_id
        assert ModelCard(files[CARD].decode()).data.base_model == [base_id]
