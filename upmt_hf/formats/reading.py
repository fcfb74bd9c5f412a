"""Reading a song from wherever and in whatever format it comes."""

import io
import os
import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from upmt_hf.errors import SongError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.reader import read_midi
from upmt_hf.formats.song import Song, SongSource

SUFFIXES = frozenset({".mid", ".midi", ".kar", ".rmi"})


def read_song(source: SongSource) -> Song:
    """Read a path, bytes or a binary file object.

    Raises:
        SongError: With the file's name and the cause.
    """
    if isinstance(source, Song):
        return source
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "the song")
    path = Path(name).resolve() if isinstance(name, str) and os.path.isfile(name) else None  # noqa: PTH113
    name = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(name))  # a message stays one printable line
    try:
        return replace(read_midi(_read_bytes(source), name), path=path)
    except SongError as error:
        raise SongError(f"{name}: {error}") from None


def _read_bytes(source: str | os.PathLike[str] | bytes | BinaryIO) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, io.TextIOBase) or not (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        raise SongError(f"a path, bytes or a file opened with 'rb' is needed, not {type(source).__name__}")
    try:
        with Path(source).open("rb") if isinstance(source, str | os.PathLike) else nullcontext(source) as file:
            return file.read(smf.MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise SongError((getattr(error, "strerror", None) or str(error)).lower()) from error
