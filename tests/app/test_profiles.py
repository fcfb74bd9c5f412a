import io
import zipfile
from dataclasses import replace

import pytest
from huggingface_hub.utils import _xet, build_hf_headers

from upmt_hf.app import limits, profiles
from upmt_hf.errors import ProfileError
from upmt_hf.profile.profile import PROFILE, Profile
from upmt_hf.profile.recipe import Recipe


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def same(one, other):
    tensors = one.adapter.tensors
    same_tune = (one.favorites[0].pitches == other.favorites[0].pitches).all()
    return same_tune and all(tensor.equal(other.adapter.tensors[name]) for name, tensor in tensors.items())


def test_a_zip_round_trips_and_its_names_are_never_paths(tiny_profile, tmp_path):
    files = {f"{tmp_path}/{name}": data for name, data in unzipped(profiles.to_zip(tiny_profile)).items()}
    assert same(profiles.from_zip("mine.zip", zipped(files)), tiny_profile)
    assert not list(tmp_path.iterdir())


def test_a_visitor_does_not_choose_how_long_the_host_trains(tiny_profile):
    slow = replace(tiny_profile, recipe=Recipe(steps=2000, batch_size=64))
    assert profiles.from_zip("slow.zip", profiles.to_zip(slow)).recipe == Recipe.preset()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"no archive", "not a profile's zip"),
        (zipped({PROFILE: "{}"})[:-30], "not a profile's zip"),
        (zipped({PROFILE: "{}"}, zipfile.ZIP_BZIP2), "not a profile's zip"),
        (zipped({"notes.txt": ""}), "has no upmt_profile.json"),
        (zipped({PROFILE: "{}"}), "damaged"),
        (zipped({PROFILE: bytes(limits.PROFILE_BYTES + 1)}), "limit of 32 MB"),
    ],
    ids=range(6),
)
def test_a_bad_zip_is_refused_by_its_own_name(data, cause):
    with pytest.raises(ProfileError, match=rf"^mine\.zip: .*{cause}"):
        profiles.from_zip("mine.zip", data)


def test_the_hosts_token_and_cache_never_serve_a_visitor(hub, tiny_profile):
    tiny_profile.push_to_hub("user/private")
    Profile.from_pretrained("user/private")  # the host is logged in, and now has it in its cache
    assert same(profiles.from_hub(" user/private ", hub.token), tiny_profile)
    for token in ("", " ", "hf_another"):
        with pytest.raises(ProfileError, match="needs a token"):
            profiles.from_hub("user/private", token)
        with pytest.raises(ProfileError, match="token"):
            profiles.push(tiny_profile, "user/new", token, public=False)
    assert list(hub.repos) == ["user/private"]


def test_a_public_instant_profile_loads_without_a_token_unless_too_large(hub, tiny_profile, monkeypatch):
    profiles.push(Profile(tiny_profile.favorites), "user/public", hub.token, public=True)
    assert profiles.from_hub("user/public", "").adapter is None
    monkeypatch.setattr(limits, "PROFILE_BYTES", 100)
    with pytest.raises(ProfileError, match="larger than"):
        profiles.from_hub("user/public", "")


def test_a_hub_id_is_never_a_folder_on_the_host(hub, tiny_profile, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_profile.save_pretrained("user/local")
    with pytest.raises(ProfileError, match="no such Hub repository"):
        profiles.from_hub("user/local", "")
    for text in (str(tmp_path / "user/local"), "./user/local", "../local", ""):
        with pytest.raises(ProfileError, match="like user/name"):
            profiles.from_hub(text, "")


def test_the_hub_clients_download_tickets_do_not_keep_a_token(hub, monkeypatch):
    """The loopback Hub has no Xet storage, so the ticket is filed here, by the client's own functions."""
    key = _xet._cache_key("ticket", build_hf_headers(token="hf_visitor"))
    monkeypatch.setitem(_xet.XET_CONNECTION_INFO_CACHE, key, None)
    _xet._key_lock(key)
    with pytest.raises(ProfileError):
        profiles.from_hub("user/absent", "hf_visitor")
    assert key not in _xet.XET_CONNECTION_INFO_CACHE | _xet._XET_CONNECTION_INFO_KEY_LOCKS
