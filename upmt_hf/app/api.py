"""The endpoints that `gradio_client` calls."""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from inspect import Parameter, signature
from pathlib import Path
from typing import Any

import fastapi
import gradio as gr
from gradio import FileData

from upmt_hf.app import limits, profiles
from upmt_hf.app.host import Host
from upmt_hf.app.scratch import Scratch
from upmt_hf.app.state import Choices, Entry, Settings
from upmt_hf.app.visit import EXAMPLE_FAVORITE, EXAMPLE_SONG, Take, Visit, packaged, unzipped
from upmt_hf.errors import OptionError, UPMTError
from upmt_hf.options import DEFAULT_STRENGTH

Files = tuple[FileData, FileData, list[str]]
_UPLOADS_ONLY = "a URL is not fetched: download the file yourself, and upload it"


@dataclass(frozen=True)
class Arguments:
    """What /transfer and /save_profile take. An upload wins over a packaged song, and a profile over both."""

    favorites: list[FileData] | None = None
    song: FileData | None = None
    strength: float = DEFAULT_STRENGTH
    method: str | None = None
    events: list[str] | None = None
    key: str = "song"
    transpose: int = 0
    range: str = ""
    bars: str = ""
    hook: str = ""
    takes: int = 3
    seed: int = 0
    instant: bool = False
    profile: FileData | None = None
    favorite_examples: list[str] | None = None
    song_example: str = EXAMPLE_SONG
    track: int = 0
    favorite_track: int = 0
    favorite_track_2: int = 0
    favorite_track_3: int = 0
    favorite_track_4: int = 0
    favorite_track_5: int = 0
    keep_backing: bool = False
    tempo: str = ""
    calm: bool = False


@dataclass(frozen=True)
class Api:
    """Each client has a visit of its own, which keeps its profiles and its latest takes."""

    host: Host
    scratch: Scratch

    def attach(self) -> None:
        """Add the endpoints to the `gr.Blocks` that is being built."""
        everything = [(field.name, field.type, field.default) for field in fields(Arguments)]
        gr.api(self._endpoint(self.transfer, everything), api_name="transfer")
        gr.api(self._endpoint(self.take, [("take", int, 1)]), api_name="take")
        gr.api(self._endpoint(self.save_profile, everything), api_name="save_profile")

    def transfer(self, visit: Visit, *values: Any) -> Files:
        """Rewrite a song. Returns the best take as MIDI and as WAV, and what one will hear in it."""
        given, visit.ranked = Arguments(*values), []
        choices = self._choices(visit, given)
        if given.takes not in range(1, limits.TAKES + 1):
            raise OptionError(f"takes must be a whole number from 1 to {limits.TAKES}")
        results = visit.transfer(choices, takes=int(given.takes) if choices.settings.strength else 1)
        visit.ranked = [Take(choices, index, result) for index, result in enumerate(results)]
        return self.take(visit, 1)

    def take(self, visit: Visit, number: int) -> Files:
        """The same for another take of the latest transfer, counted from 1."""
        if number not in range(1, len(visit.ranked) + 1):
            raise UPMTError("there is no such take, or it is no longer kept; call /transfer first")
        take = visit.ranked[int(number) - 1]
        with self.host.workers.entered():
            midi, wav = (self._offer(take.name + suffix, take.file(suffix)) for suffix in (".mid", ".wav"))
        return midi, wav, [*take.result.summary, *take.result.notices]

    def save_profile(self, visit: Visit, *values: Any) -> dict[str, FileData]:
        """The favorites' profile as a zip file, under "value"."""
        profile = visit.profile(self._choices(visit, Arguments(*values)))
        return {"value": self._offer("profile.zip", profiles.to_zip(profile))}

    def _choices(self, visit: Visit, given: Arguments) -> Choices:
        controls = {name: value for name, value in vars(given).items() if name in Settings.model_fields}
        song = visit.read(*self._upload(given.song)) if given.song else packaged(given.song_example)
        song = _with_track(song, given.track)
        if given.profile:
            loaded = unzipped(*self._upload(given.profile))
            saved = {name: value for name, value in loaded.settings.items() if not controls[name]}
            return Choices((), song, Settings.parse(controls | saved), loaded)
        examples = given.favorite_examples or [EXAMPLE_FAVORITE]
        if len(given.favorites or examples) > limits.FAVORITES:
            raise OptionError(f"this page takes up to {limits.FAVORITES} favorites")
        favorites = [visit.read(*self._upload(file)) for file in given.favorites or []] or map(packaged, examples)
        tracks = [value for name, value in vars(given).items() if name.startswith("favorite_track")]
        return Choices(tuple(map(_with_track, favorites, tracks)), song, Settings.parse(controls))

    def _upload(self, file: Any) -> tuple[str, bytes]:
        """The name and content of a file that the client sent. Gradio passes on whatever path a client gives."""
        path = Path(os.path.realpath(str(file.get("path") if isinstance(file, dict) else "")))
        if not path.is_relative_to(self.scratch.folder) or not path.is_file():
            raise UPMTError("a file must be uploaded with `handle_file`, and it may have expired")
        return path.name, path.read_bytes()

    def _offer(self, name: str, data: bytes) -> FileData:
        return FileData(path=self.scratch.write(name, data), orig_name=name)

    def _endpoint(self, method: Callable[..., Any], parameters: list[tuple[str, Any, Any]]) -> Callable[..., Any]:
        """A method as a function of (name, type, default) parameters, which Gradio reads from its signature."""

        def endpoint(request: gr.Request, *values: Any) -> Any:
            visit = self.host.admit(f"api/{request.session_hash or secrets.token_hex()}")
            try:
                with visit.lock:
                    return method(visit, *values)
            except UPMTError as error:
                raise gr.Error(str(error), print_exception=False) from None

        parameters = [("request", gr.Request, None), *parameters]
        kind = Parameter.POSITIONAL_OR_KEYWORD
        listed = [Parameter(name, kind, default=default, annotation=hint) for name, hint, default in parameters]
        endpoint.__dict__["__signature__"] = signature(method).replace(parameters=listed)
        endpoint.__annotations__ = {name: hint for name, hint, _ in parameters}
        endpoint.__doc__ = method.__doc__
        return endpoint


async def refuse_urls(request: fastapi.Request) -> None:
    """Stop a request that gives a URL for a file, before Gradio downloads that with no limit."""
    paths = list(request.path_params.values())
    if request.method == "POST" and not request.headers.get("content-type", "").startswith("multipart/"):
        with suppress(ValueError):  # no JSON, and so no file
            paths += _file_paths(json.loads(await request.body()))
    if any(str(path).startswith(("http://", "https://")) for path in paths):
        problem = {"__type__": "validate", "is_valid": False, "parameter_name": "file", "message": _UPLOADS_ONLY}
        raise fastapi.HTTPException(fastapi.status.HTTP_422_UNPROCESSABLE_CONTENT, [problem])  # as the client reads it


def _file_paths(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield value.get("path")
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from _file_paths(item)


def _with_track(entry: Entry, track: int | None) -> Entry:
    return replace(entry, track=track) if track else entry
