"""Fetching from the Hugging Face Hub and pushing to it, with every failure as one line."""

import os
import re
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    constants,
    errors,
    get_session,
    get_token,
    snapshot_download,
)
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.utils import hf_raise_for_status, tqdm

from upmt_hf.errors import UPMTError

Token = str | bool | None
LIBRARY = "upmt-hf"  # in the user agent of our requests
TIMEOUT = 30.0  # seconds of silence, after which a request is given up
MAX_REASON = 300  # characters of the Hub's own words in a message
_SCHEME = "hf://"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_unanswered = threading.local()


class Fetched(NamedTuple):
    """A local folder and, if it came from the Hub, the repository and the commit that it mirrors."""

    folder: Path
    hub_id: str | None = None
    revision: str | None = None


class Pushed(str):
    """A repository's address. `private` says who can see it now, which may not be what was asked for."""

    private: bool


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
    repo_id = name_or_path.removeprefix(_SCHEME) if isinstance(name_or_path, str) else ""
    if not _HUB_ID.fullmatch(repo_id):
        raise error(f"{name_or_path}: no such folder, and not a Hub id like user/name")
    if os.path.lexists(folder.parent):  # a mistyped path, which may name a person
        raise error(f"{name_or_path}: no such folder in {folder.parent}/ (for the Hub, write {_SCHEME}{repo_id})")
    with explained(repo_id, error, "no such folder, and " if repo_id == name_or_path else ""):
        snapshot = snapshot_download(
            repo_id, revision=revision, token=token, allow_patterns=files, library_name=LIBRARY, tqdm_class=_NoBar
        )
    return Fetched(Path(snapshot), repo_id, Path(snapshot).name)


def cached(repo_id: str) -> list[Fetched]:
    """The commits of a model repository that the local cache holds."""
    if not _HUB_ID.fullmatch(repo_id):
        return []
    snapshots = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=repo_id, repo_type="model"), "snapshots")
    return [Fetched(folder, repo_id, folder.name) for folder in sorted(snapshots.glob("*"))]


def push(
    repo_id: str,
    files: Mapping[str, bytes | None],
    *,
    mark: str,
    private: bool,
    token: Token,
    message: str,
    error: type[UPMTError],
    revision: str | None = None,
    space: bool = False,
) -> Pushed:
    """Upload exactly these files in one commit, deleting those given as None.

    A repository that holds anything is written to only if it has `mark`: a file of that name, or that model type.
    """
    repo_id = repo_id.removeprefix(_SCHEME)
    if not (token if isinstance(token, str) else token is not False and get_token()):
        raise error(f"{repo_id}: pushing needs a Hub token; run `hf auth login` or set HF_TOKEN")
    api, kind = HfApi(token=token, library_name=LIBRARY), "space" if space else "model"
    with explained(repo_id, error):
        url = api.create_repo(
            repo_id, private=private, repo_type=kind, space_sdk="gradio" if space else None, exist_ok=True
        )
        found = (api.space_info if space else api.model_info)(url.repo_id, revision=revision)
        present = {file.rfilename for file in found.siblings or []}
        held = present - {".gitattributes", *(["README.md"] if space else [])}  # what the Hub puts in a new one
        model_type = (getattr(found, "config", None) or {}).get("model_type")
        if held and mark not in (*held, model_type):
            raise error(f"{repo_id}: this repository holds other work ({min(held)}); push to another")
        # An existing repository keeps its visibility, whatever `create_repo` was told.
        if private and not found.private:
            raise error(f"{repo_id}: this repository is public; push to another, or publish with --public")
        operations = [
            CommitOperationDelete(name) if data is None else CommitOperationAdd(name, data)
            for name, data in files.items()
            if data is not None or name in present
        ]
        api.create_commit(url.repo_id, operations, commit_message=message, repo_type=kind, revision=revision)
    pushed = Pushed(url)
    pushed.private = bool(found.private)
    if pushed.private and not private:
        warnings.warn(f"{repo_id} stays private: make it public in its settings on the Hub", stacklevel=3)
    return pushed


@contextmanager
def explained(repo_id: str, error: type[UPMTError], preface: str = "") -> Iterator[None]:
    """Turn any failure of the Hub's client into one line, and time out the calls that name `LIBRARY`."""
    # The client is shared with the user's program, so the hooks leave all other requests alone.
    hooks = get_session().event_hooks
    if _before_request not in hooks["request"]:
        hooks["request"].append(_before_request)
        hooks["response"].append(_after_response)
    _unanswered.since = None
    try:
        yield
    except UPMTError:
        raise
    except Exception as failure:  # the client's errors and its HTTP library's have no common base
        raise error(f"{repo_id}: {preface}{_cause(failure)}") from failure


def _is_ours(request: httpx2.Request) -> bool:
    return LIBRARY in request.headers.get("user-agent", "")


def _before_request(request: httpx2.Request) -> None:
    """The client waits for ever by default, and tries five more times where it does not."""
    if not _is_ours(request):
        return
    _unanswered.since = getattr(_unanswered, "since", None) or time.monotonic()
    seconds_left = TIMEOUT - (time.monotonic() - _unanswered.since)
    if seconds_left <= 0:
        raise TimeoutError
    request.extensions["timeout"] = httpx2.Timeout(seconds_left).as_dict()


def _after_response(response: httpx2.Response) -> None:
    """The client would sleep through a rate limit, for minutes."""
    _unanswered.since = None
    if _is_ours(response.request) and response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
        hf_raise_for_status(response)


def _cause(failure: BaseException) -> str:
    match failure:
        case errors.HFValidationError():
            return "not a Hub id like user/name"
        case errors.RevisionNotFoundError():
            return "the Hub repository has no such revision"
        case errors.GatedRepoError():
            return "the Hub repository is gated: ask for access on its page, and use your token (`hf auth login`)"
        case errors.RepositoryNotFoundError():
            return "no such Hub repository (a private one needs a token: `hf auth login`)"
        case errors.HfHubHTTPError():
            return _refusal(failure)
        case errors.LocalEntryNotFoundError() if isinstance(failure.__cause__, errors.HfHubHTTPError):
            return _cause(failure.__cause__)
        case errors.LocalEntryNotFoundError() if not isinstance(failure.__cause__, httpx2.TimeoutException):
            return "the Hub cannot be reached and the cache holds no copy"
        case errors.LocalEntryNotFoundError() | httpx2.TimeoutException() | TimeoutError():
            return f"the Hub did not answer within {TIMEOUT:g} seconds"
        case errors.OfflineModeIsEnabled():
            return "the Hub cannot be reached while HF_HUB_OFFLINE is set"
    return f"the request to the Hub failed ({_one_line(str(failure)) or type(failure).__name__})"


def _refusal(failure: errors.HfHubHTTPError) -> str:
    status, reason = failure.response.status_code, _one_line(failure.server_message or "")
    if status == HTTPStatus.UNAUTHORIZED:
        return "the Hub refused the token; it may have expired"
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return "the Hub has had too many requests from here; try again in a few minutes"
    summary = {
        HTTPStatus.BAD_REQUEST.value: "the Hub rejected the request",
        HTTPStatus.PAYMENT_REQUIRED.value: "the Hub asks for a paid plan",
        HTTPStatus.FORBIDDEN.value: "the Hub does not allow this",
    }.get(status, f"the Hub answered with status {status}")
    return f"{summary}: {reason}" if reason else summary


def _one_line(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())[:MAX_REASON]
