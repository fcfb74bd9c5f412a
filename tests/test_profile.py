import getpass
import hashlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from tests.models import random_lead, same_tensors
from upmt_hf.errors import ProfileError
from upmt_hf.model.adapter import merged
from upmt_hf.model.remi import remi
from upmt_hf.music.lead import NOTE_FIELDS
from upmt_hf.profile.profile import CARD, CONFIG, PROFILE, WEIGHTS, Profile


@pytest.fixture
def saved(tiny_profile, tmp_path):
    tiny_profile.save_pretrained(tmp_path / "me")
    return tmp_path / "me"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def change(folder, place, value):
    stored = inner = json.loads((folder / PROFILE).read_text())
    *path, last = (int(key) if key.isdigit() else key for key in place.split("."))
    for key in path:
        inner = inner[key]
    inner[last] = value
    (folder / PROFILE).write_text(json.dumps(stored))


def test_round_trip(tiny_profile, saved, tmp_path):
    loaded = Profile.from_pretrained(saved)
    assert (loaded.recipe, loaded.losses) == (tiny_profile.recipe, tiny_profile.losses)
    assert loaded.adapter.base == tiny_profile.adapter.base
    assert same_tensors(loaded.adapter.tensors, tiny_profile.adapter.tensors)
    for name in NOTE_FIELDS:
        np.testing.assert_array_equal(getattr(loaded.favorites[0], name), getattr(tiny_profile.favorites[0], name))
    loaded.save_pretrained(tmp_path / "again")
    assert contents(tmp_path / "again") == contents(saved)


def test_format_1_still_opens(tiny_base):
    profile = Profile.from_pretrained(Path(__file__).with_name("profile-format-1"))
    (favorite,) = profile.favorites
    assert favorite.pitches.tolist() == [60, 62, 64, 65, 67, 67]
    assert favorite.bar_numbers.tolist() == [1, 1, 1, 2, 2, 2]
    assert [remi().tokens[token] for token in remi().encode_lead(favorite)[2:6]] == [
        "TimeSig_3/4",
        "Position_0",
        "Tempo_92",
        "Chord_A:min",
    ]
    assert (profile.recipe.events, profile.recipe.lora.r) == (("pitch", "duration"), 1)
    assert not torch.equal(merged(tiny_base.model, profile.adapter).lm_head.weight, tiny_base.model.lm_head.weight)


def test_nothing_personal_is_saved(saved, tiny_base_dir):
    files = contents(saved)
    assert set(files) == {PROFILE, WEIGHTS, CONFIG, CARD}
    assert b"contains a person's favorite tune" in files[CARD]
    for secret in (tiny_base_dir.name, str(tiny_base_dir.parent), f"/{getpass.getuser()}", "MThd"):
        assert not any(secret.encode() in data for data in files.values())


@pytest.mark.parametrize("shift", [-31, -6, 0, 7, 26])
def test_tunes_share_the_first_key_and_register(shift):
    first, second = Profile([random_lead(), random_lead().transposed(shift)]).tunes
    for name in ("pitches", "chords", "keys"):
        np.testing.assert_array_equal(getattr(second, name), getattr(first, name))


def test_tunes_stay_in_range():
    wide = replace(random_lead(notes=5), pitches=np.array([0, 60, 60, 60, 127]))
    for shift in (-41, 41):
        moved = Profile([random_lead().transposed(shift), wide]).tunes[1].pitches
        assert ((moved >= 0) & (moved <= 127)).all()
        assert len(set((moved - wide.pitches) % 12)) == 1


def test_an_instant_profile_replaces_a_tuned_one_and_spares_other_files(saved):
    (saved / "notes.txt").write_text("mine")
    Profile([random_lead(1)]).save_pretrained(saved)
    assert set(contents(saved)) == {PROFILE, CARD, "notes.txt"}
    assert Profile.from_pretrained(saved).adapter is None


@pytest.mark.parametrize("name", [CARD, WEIGHTS, "config.json"])
def test_a_folder_that_holds_something_else_is_refused(tiny_profile, tmp_path, name):
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(ProfileError, match="not a profile"):
        tiny_profile.save_pretrained(tmp_path)
    with pytest.raises(ProfileError, match="not a"):
        tiny_profile.save_pretrained(tmp_path / name)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_full_disk_leaves_what_was_there(saved, monkeypatch):
    before = contents(saved)
    for folder in (saved, saved.with_name("new")):
        monkeypatch.setattr(os, "fsync", Mock(side_effect=[None, OSError(28, "No space left on device")]))
        with pytest.raises(ProfileError, match="no space left"):
            Profile([random_lead(1)]).save_pretrained(folder)
    assert contents(saved) == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_write_protected_profile_is_kept(saved):
    before = contents(saved)
    (saved / PROFILE).chmod(0o444)
    with pytest.raises(ProfileError, match="write-protected"):
        Profile([random_lead(1)]).save_pretrained(saved)
    assert contents(saved) == before


def moments_of_saving(profile, folder, monkeypatch):
    """Copies of the folder before each step of a save: what a kill would leave, as it runs no clean-up."""
    copies = []

    def watched(step):
        def copy_and_step(*args, **kwargs):
            copies.append(shutil.copytree(folder, f"{folder}-{len(copies)}"))
            return step(*args, **kwargs)

        return copy_and_step

    with monkeypatch.context() as patch:
        for owner, name in ((os, "fsync"), (shutil, "copymode"), (Path, "replace"), (Path, "unlink")):
            patch.setattr(owner, name, watched(getattr(owner, name)))
        profile.save_pretrained(folder)
    return list(map(Path, copies))


@pytest.mark.parametrize("instant", [False, True])
def test_a_kill_leaves_the_old_profile_or_the_new(saved, tiny_profile, monkeypatch, instant):
    doubled = {name: 2 * tensor for name, tensor in tiny_profile.adapter.tensors.items()}
    new = Profile([random_lead(1)], adapter=None if instant else replace(tiny_profile.adapter, tensors=doubled))
    found = []
    for left in moments_of_saving(new, saved, monkeypatch):
        found.append(Profile.from_pretrained(left)._files())
        for left_again in moments_of_saving(new, left, monkeypatch):
            assert Profile.from_pretrained(left_again)._files() in (found[-1], new._files())
        assert contents(left) == contents(saved)
    assert tiny_profile._files() in found and new._files() in found
    assert all(files in (tiny_profile._files(), new._files()) for files in found)


def test_a_newer_format(saved):
    (saved / PROFILE).write_text('{"format": 3, "melodies": []}')
    with pytest.raises(ProfileError, match="newer format"):
        Profile.from_pretrained(saved)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("favorites", []),
        ("favorites.0.pitches.0", 128),
        ("favorites.0.pitches", [60]),
        ("favorites.0.onsets.1", 0),
        ("favorites.0.onsets.47", 10**12),
        ("favorites.0.durations.0", 0),
        ("favorites.0.harmony.0.1", 96),
        ("favorites.0.bar_starts.0", 5),
        ("favorites.0.bar_metres.0", [4, 0]),
        ("recipe.steps", 10**9),
        ("recipe.lora.r", 10**9),
        ("recipe.lora.target_modules", "(a+)+$"),
        ("recipe.lora.megatron_core", "os"),
        ("adapter.base.hub_id", "<script>"),
    ],
)
def test_nonsense_is_refused_in_one_line(saved, place, value):
    change(saved, place, value)
    with pytest.raises(ProfileError, match=r"^[^\n]*me: the profile is damaged[^\n]*$"):
        Profile.from_pretrained(saved)


@pytest.mark.parametrize("name", [PROFILE, WEIGHTS])
@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: b"", lambda data: b"[" * 2**24, None])
def test_damaged_files(saved, name, damage):
    path = saved / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(ProfileError, match=r"damaged|limit|not a profile"):
        Profile.from_pretrained(saved)


def test_weights_that_are_no_safetensors_despite_their_checksum(saved):
    (saved / WEIGHTS).write_bytes(b"text")
    change(saved, "adapter.checksum", hashlib.sha256(b"text").hexdigest())
    with pytest.raises(ProfileError, match="cannot be read"):
        Profile.from_pretrained(saved)


def test_an_adapter_of_another_shape(saved, tiny_base):
    change(saved, "recipe.lora.r", 3)
    with pytest.raises(ProfileError, match="does not fit"):
        merged(tiny_base.model, Profile.from_pretrained(saved).adapter)
