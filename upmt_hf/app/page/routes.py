"""The page's addresses. Commands are posted and answered with the page; sound and files are fetched."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from upmt_hf.app import profiles
from upmt_hf.app.host import Host
from upmt_hf.app.page import sound, view
from upmt_hf.app.page.handlers import COMMANDS, HUB_COMMANDS, Form
from upmt_hf.app.page.wording import plain
from upmt_hf.app.visit import Take, Visit
from upmt_hf.errors import UPMTError

_MEDIA = {
    ".mid": "audio/midi",
    ".mp3": "audio/mpeg",
    ".pdf": "application/pdf",
    ".musicxml": "application/vnd.recordare.musicxml+xml",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".html": "text/html",
}
_PRIVATE = {"Cache-Control": "no-store", "Content-Security-Policy": "sandbox"}
_log = logging.getLogger(__name__)


class Site:
    """Every address but the first two holds the name of a visit, which its browser tab alone knows."""

    def __init__(self, host: Host) -> None:
        self.host = host

    def routes(self) -> list[BaseRoute]:
        """All of them."""
        visit = [
            Route("/progress", self.progress),
            Route("/sound/{name}", self.sound),
            Route("/takes/{name}", self.take_file),
            Route("/profile.zip", self.profile_file),
            Route("/hub/{command}", self.hub_command, methods=["POST"]),
            Route("/{command}", self.command, methods=["POST"]),
        ]
        return [
            Route("/", lambda request: HTMLResponse(view.shell())),
            Mount("/page", StaticFiles(directory=Path(__file__).with_name("static"))),
            Route("/visits", self.begin, methods=["POST"]),
            Mount("/visits/{visit}", routes=visit),
        ]

    def begin(self, request: Request) -> Response:
        """The name of a new visit."""
        name = secrets.token_urlsafe()
        self.host.admit(name)
        return PlainTextResponse(name)

    async def command(self, request: Request) -> Response:
        """Carry out a command, and draw the page."""
        visit, name = self._visit(request), request.path_params["command"]
        if name not in COMMANDS:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        async with request.form(max_files=1) as form:
            if not visit.lock.acquire(blocking=False):  # the browser lost an answer that is still being made
                raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE)
            try:
                await run_in_threadpool(_carry_out, visit, name, form)
                html = await run_in_threadpool(view.desk, visit, request.path_params["visit"])
                has_new_song = COMMANDS[name][0] == "song"
                return HTMLResponse(html, background=BackgroundTask(sound.rehearse, visit) if has_new_song else None)
            finally:
                visit.lock.release()

    async def hub_command(self, request: Request) -> Response:
        """Go to the Hub, beside the visitor's other commands. Their token lives no longer than this request."""
        visit, name = self._visit(request), request.path_params["command"]
        if name not in HUB_COMMANDS:
            raise HTTPException(HTTPStatus.NOT_FOUND)

        def call(form: Form) -> None:
            visit.notes["profile"] = []
            with _noted(visit, "profile"):
                visit.notes["profile"] = [("done", HUB_COMMANDS[name](self.host, visit, form))]

        async with request.form(max_files=0) as form:
            await run_in_threadpool(call, form)
        return Response(status_code=HTTPStatus.NO_CONTENT)

    async def progress(self, request: Request) -> Response:
        """What is being done, and the share of it that is done."""
        return JSONResponse(self._visit(request).progress, headers=_PRIVATE)

    def sound(self, request: Request) -> Response:
        """One of the sounds that the page offers."""
        visit = self._visit(request)
        with _refused():
            return sound.stream(visit, request)

    def take_file(self, request: Request) -> Response:
        """The take that is shown, in one of its formats. No other take has an address."""
        take, name = self._visit(request).take, Path(request.path_params["name"])
        if not take or name.stem != take.key or name.suffix not in _MEDIA:
            raise HTTPException(HTTPStatus.NOT_FOUND, "This take is no longer the one on the page.")
        with _refused(), self.host.workers.entered():
            return Response(_encoded(take, name.suffix), media_type=_MEDIA[name.suffix], headers=_PRIVATE)

    def profile_file(self, request: Request) -> Response:
        """The profile of the favorites that are shown."""
        visit = self._visit(request)
        with _refused():
            profile = visit.profile(visit.state.choices)
            return Response(profiles.to_zip(profile), media_type="application/zip", headers=_PRIVATE)

    def _visit(self, request: Request) -> Visit:
        if visit := self.host.find(request.path_params["visit"]):
            return visit
        raise HTTPException(HTTPStatus.GONE, "This page was idle for too long. Reload it to start again.")


def _carry_out(visit: Visit, name: str, form: Form) -> None:
    place, handler = COMMANDS[name]
    if form.get("id") == visit.last_command:
        return
    visit.last_command, visit.progress = form.get("id", ""), ("", 0.0)
    if "more" not in form:  # the files of one drop report together
        visit.notes[place] = []
    if place == "favorites":  # what was said of the profile was said of other favorites
        visit.notes["profile"] = []
    with _noted(visit, place):
        handler(visit, form)
    visit.notes["failure"] = []
    with _noted(visit, "failure"):
        visit.settle()


def _encoded(take: Take, suffix: str) -> bytes | str:
    match suffix:
        case ".svg":
            return take.result.piece.sheet.svg()
        case ".html":
            return view.metrics(take)
    return take.file(suffix)


@contextmanager
def _noted(visit: Visit, place: str) -> Iterator[None]:
    """Turn a failure into a note at a place on the page."""
    try:
        yield
    except UPMTError as error:
        visit.notes.setdefault(place, []).append(("problem", plain(str(error))))
    except Exception:
        _log.exception("A command failed")
        visit.notes.setdefault(place, []).append(("problem", "That did not work, through a fault of the app's own."))


@contextmanager
def _refused() -> Iterator[None]:
    """Turn a failure into an answer that the page can show."""
    try:
        yield
    except UPMTError as error:
        raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, plain(str(error))) from None
