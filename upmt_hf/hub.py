"""Fetching from the Hugging Face Hub and pushing to it, with every failure as one line."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    constants,
    errors,
    get_token,
    snapshot_download,
)
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.utils import tqdm

from upmt_hf.errors import UPMTError

Token = str | bool | None
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class Fetched(NamedTuple):
    """A local folder and, if it came from the Hub, the repository and the commit that it mirrors."""

    folder: Path
    hub_id: str | None = None
    revision: str | None = None


class _NoBar(tqdm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"disable": True})


def fetch(
    name_or_path: str | os.PathLike[str], files: list[str], revision: str | None, token: Token, error: type[UPMTError]
) -> Fetched:
    """A folder as it is, or else those of `files` that a Hub repository has. Offline, the cache answers."""
    folder = Path(name_or_path).expanduser()
    if os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return Fetched(folder)
    if not isinstance(name_or_path, str) or not _HUB_ID.fullmatch(name_or_path) or os.path.lexists(folder):
        raise error(f"{name_or_path}: no such folder, and not a Hub id like user/name")
    with _explained(name_or_path, error, "no such folder, and "):
        snapshot = snapshot_download(
            name_or_path, revision=revision, token=token, allow_patterns=files, tqdm_class=_NoBar
        )
    return Fetched(Path(snapshot), name_or_path, Path(snapshot).name)


def cached(repo_id: str) -> list[Fetched]:
    """The commits of a model repository that the local cache holds."""
    if not _HUB_ID.fullmatch(repo_id):
        return []
    snapshots = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=repo_id, repo_type="model"), "snapshots")
    return [Fetched(folder, repo_id, folder.name) for folder in sorted(snapshots.glob("*"))]


def push(
    repo_id: str,
    files: dict[str, bytes | None],
    *,
    private: bool,
    token: Token,
    message: str,
    error: type[UPMTError],
    revision: str | None = None,
    space: bool = False,
) -> str:
    """Upload exactly these files in one commit, deleting those given as None, and return the repository's address."""
    if not (token if isinstance(token, str) else token is not False and get_token()):
        raise error(f"{repo_id}: pushing needs a Hub token; run `hf auth login` or set HF_TOKEN")
    api, kind = HfApi(token=token), "space" if space else "model"
    with _explained(repo_id, error):
        url = api.create_repo(
            repo_id, private=private, repo_type=kind, space_sdk="gradio" if space else None, exist_ok=True
        )
        # An existing repository keeps its visibility, whatever `create_repo` was told.
        found = api.space_info(url.repo_id) if space else api.model_info(url.repo_id)
        if private and not found.private:
            raise error(f"{repo_id}: this repository is public; push to another, or publish with --public")
        if found.private and not private:
            warnings.warn(f"{repo_id} stays private: make it public in its settings on the Hub", stacklevel=3)
        present = {file.rfilename for file in found.siblings or []}
        operations = [
            CommitOperationDelete(name) if data is None else CommitOperationAdd(name, data)
            for name, data in files.items()
            if data is not None or name in present
        ]
        api.create_commit(url.repo_id, operations, commit_message=message, repo_type=kind, revision=revision)
    return str(url)


@contextmanager
def _explained(repo_id: str, error: type[UPMTError], preface: str = "") -> Iterator[None]:
    try:
        yield
    except UPMTError:
        raise
    except Exception as failure:  # the client's errors and its HTTP library's have no common base
        raise error(f"{repo_id}: {preface}{_cause(failure)}") from failure


def _cause(failure: Exception) -> str:
    match failure:
        case errors.HFValidationError():
            return "not a Hub id like user/name"
        case errors.RevisionNotFoundError():
            return "the Hub repository has no such revision"
        case errors.RepositoryNotFoundError():
            return "no such Hub repository (a private one needs a token: `hf auth login`)"
        case errors.LocalEntryNotFoundError():
            return "the Hub cannot be reached and the cache holds no copy"
        case errors.OfflineModeIsEnabled():
            return "the Hub cannot be reached while HF_HUB_OFFLINE is set"
        case errors.HfHubHTTPError() if failure.response.status_code in (401, 403):
            return "the Hub refused the token; it may have expired, or lack access to this repository"
        case errors.HfHubHTTPError():
            return f"the Hub answered with status {failure.response.status_code}"
    return f"the request to the Hub failed ({' '.join(str(failure).split()) or type(failure).__name__})"
