"""Sound as a WAV stream that starts at any moment, and is played only a little before it is heard."""

import io
import re
import time
import wave
from collections.abc import AsyncIterator, Generator
from contextlib import closing, suppress
from http import HTTPStatus
from itertools import chain

import anyio
import numpy as np
from starlette.concurrency import iterate_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from upmt_hf.app.visit import Visit
from upmt_hf.errors import UPMTError
from upmt_hf.render.audio import Audio, render_passages

_AHEAD = 20  # seconds, which also carry the sound through a break in the connection
_FADE = 0.05  # seconds, so that a line's end does not click
_HEADER_BYTES, _FRAME_BYTES = 44, 4


def stream(visit: Visit, request: Request) -> Response:
    """The sound that an address names, from its `start` to its `end` in seconds."""
    audio = _named(visit, request.path_params["name"])
    try:
        start, end = float(request.query_params.get("start", 0)), float(request.query_params.get("end", audio.seconds))
    except ValueError:
        raise HTTPException(HTTPStatus.BAD_REQUEST) from None
    audio = audio.opening(end)
    if not 0 <= start < audio.seconds:
        raise HTTPException(HTTPStatus.BAD_REQUEST)
    frames = round((audio.seconds - start) * audio.rate)
    size = _HEADER_BYTES + frames * _FRAME_BYTES
    wanted, status, headers = range(size), HTTPStatus.OK, {"Cache-Control": "no-store"}
    # Safari plays nothing from a server that ignores a closed range. The others ask for an open one, and stream.
    if asked := re.fullmatch(r"bytes=(\d{1,12})-(\d{1,12})", request.headers.get("range", "")):
        wanted, status = wanted[int(asked[1]) : int(asked[2]) + 1], HTTPStatus.PARTIAL_CONTENT
        headers["Content-Range"] = f"bytes {wanted.start}-{wanted.stop - 1}/{size}"
    visit.playing = object()
    chunks = _wav(audio, start, frames)
    opening = next(chunks)  # a synthesizer that fails does so here, while the answer can still say why
    return StreamingResponse(_paced(visit, opening, chunks, wanted), status, headers, "audio/wav")


def rehearse(visit: Visit) -> None:
    """Play a song's first moment unheard, so that its levels are measured before the visitor asks for a take."""
    with suppress(UPMTError), closing(visit.state.choices.song.audio.blocks()) as blocks:
        next(blocks)


def _named(visit: Visit, name: str) -> Audio:
    """A take or a song by its key, a melody by "KEY:melody", or a hook by "KEY:RANK"."""
    choices, take = visit.state.choices, visit.take
    if take and name == take.key:
        return take.audio
    key, _, part = name.partition(":")
    entries = {entry.key: entry for entry in (*choices.favorites, choices.song)}
    tunes = {tune.key: tune for tune in (choices.loaded.tunes if choices.loaded else [])}
    with suppress(LookupError, ValueError, UPMTError):
        if not part:
            return entries[key].audio
        tune = tunes.get(key) or entries[key].tune
        notes = range(len(tune.lead)) if part == "melody" else tune.hooks[int(part)].notes
        return render_passages([tune.lead[notes.start : notes.stop]])
    raise HTTPException(HTTPStatus.NOT_FOUND, "This sound is no longer on the page.")


def _wav(audio: Audio, start: float, frames: int) -> Generator[bytes, None, None]:
    buffer = io.BytesIO()
    with closing(audio.blocks(start)) as blocks, wave.open(buffer, "wb") as writer:
        writer.setparams((2, 2, audio.rate, frames, "NONE", ""))
        for block in blocks:
            left = frames - writer.getnframes() - np.arange(len(block), dtype=np.float32)
            level = np.minimum(left / (_FADE * audio.rate), 1) * np.iinfo(np.int16).max
            writer.writeframesraw((block * level[:, None]).astype(np.int16).tobytes())
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()


async def _paced(
    visit: Visit, opening: bytes, chunks: Generator[bytes, None, None], wanted: range
) -> AsyncIterator[bytes]:
    """The wanted bytes, until the visitor plays something else."""
    playing, began, made = visit.playing, time.monotonic(), 0
    with closing(chunks):
        async for chunk in iterate_in_threadpool(chain([opening], chunks)):
            yield chunk[max(wanted.start - made, 0) : wanted.stop - made]
            made += len(chunk)
            seconds = (made - wanted.start) / _FRAME_BYTES / Audio.rate
            await anyio.sleep(max(seconds - _AHEAD - (time.monotonic() - began), 0))
            if made >= wanted.stop or visit.playing is not playing:
                return
