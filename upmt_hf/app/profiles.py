"""Profiles on their way to and from visitors: as zip files, and through the Hub with the visitor's own token."""

import io
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import RemoteEntryNotFoundError
from huggingface_hub.utils import _xet

from upmt_hf import hub
from upmt_hf.app import limits
from upmt_hf.errors import ProfileError
from upmt_hf.profile.profile import PROFILE, WEIGHTS, Profile
from upmt_hf.profile.recipe import Recipe

_NEEDED = (PROFILE, WEIGHTS)
_TOO_LARGE = f"the profile is larger than this page's limit of {limits.PROFILE_BYTES // 2**20} MB"


def to_zip(profile: Profile) -> bytes:
    """The folder that `save_pretrained` writes, zipped."""
    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="upmt-") as folder, zipfile.ZipFile(buffer, "w") as archive:
        profile.save_pretrained(folder)
        for path in sorted(Path(folder).iterdir()):
            archive.writestr(path.name, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def from_zip(name: str, data: bytes) -> Profile:
    """Read a zipped profile folder. Nothing is unpacked under a name that the archive gives."""
    files = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {PurePosixPath(member.filename).name: member for member in archive.infolist()}
            for wanted in members.keys() & _NEEDED:
                # With the other methods, `zipfile` unpacks a whole block however little is asked for.
                if members[wanted].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise zipfile.BadZipFile
                with archive.open(members[wanted]) as file:
                    files[wanted] = file.read(limits.PROFILE_BYTES + 1)
    except Exception as error:  # a damaged archive raises half a dozen unrelated types
        raise ProfileError(f"{name}: this is not a profile's zip file, or it is damaged") from error
    return _loaded(name, files)


def from_hub(repo_id: str, token: str) -> Profile:
    """Download a profile past the host's cache, which would hand one visitor's private profile to the next."""
    repo_id, files = _checked(repo_id), {}
    asker: dict[str, Any] = {"token": token.strip() or False, "library_name": hub.LIBRARY}
    with tempfile.TemporaryDirectory(prefix="upmt-") as cache, _forgetting(token), hub.explained(repo_id, ProfileError):
        for name in _NEEDED:
            # An instant profile has no weights, and `_loaded` names any other lack.
            with suppress(RemoteEntryNotFoundError):
                found = get_hf_file_metadata(hf_hub_url(repo_id, name), **asker)
                if found.size is None or found.size > limits.PROFILE_BYTES:
                    raise ProfileError(f"{repo_id}: {_TOO_LARGE}")
                path = hf_hub_download(repo_id, name, revision=found.commit_hash, cache_dir=cache, **asker)
                files[name] = Path(path).read_bytes()
    return _loaded(repo_id, files)


def push(profile: Profile, repo_id: str, token: str, *, public: bool) -> hub.Pushed:
    """Upload a profile. With no token the Hub client would use the host's."""
    if not token.strip():
        raise ProfileError("pushing needs your own Hugging Face token, with write access")
    return profile.push_to_hub(_checked(repo_id), private=not public, token=token.strip())


@contextmanager
def _forgetting(token: str) -> Iterator[None]:
    """The Hub's client files its download tickets under the token that got them, and has no public way to drop one."""
    try:
        yield
    finally:
        for table in (_xet.XET_CONNECTION_INFO_CACHE, _xet._XET_CONNECTION_INFO_KEY_LOCKS):
            for key in [key for key in list(table) if key.endswith(f"Bearer {token.strip()}")]:
                table.pop(key, None)


def _checked(repo_id: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", repo_id.strip(), re.ASCII):
        raise ProfileError("write the Hub id like user/name")
    return repo_id.strip()


def _loaded(name: str, files: dict[str, bytes]) -> Profile:
    if any(len(data) > limits.PROFILE_BYTES for data in files.values()):
        raise ProfileError(f"{name}: {_TOO_LARGE}")
    with tempfile.TemporaryDirectory(prefix="upmt-") as folder:
        for file, data in files.items():
            Path(folder, file).write_bytes(data)
        try:
            profile = Profile.from_pretrained(Path(folder))
        except ProfileError as error:
            raise ProfileError(str(error).replace(folder, name)) from None
    # A profile for another base is tuned again, and a stranger must not choose how long that takes.
    given = profile.recipe
    return replace(profile, recipe=Recipe.preset(given.method, events=given.events, seed=given.seed, lora=given.lora))
