"""Reading a song from wherever and in whatever format it comes."""

import io
import os
import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import BinaryIO

from upmt_hf.errors import SongError, cause_of
from upmt_hf.formats import packaged, recording, score
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.reader import read_midi
from upmt_hf.formats.recording import Progress
from upmt_hf.formats.song import Song, SongSource

SUFFIXES = frozenset({*smf.SUFFIXES, *score.SUFFIXES, *recording.SUFFIXES})

_HEAD = 2**16  # bytes that tell the format
_TUNE_IN_BOOK = re.compile(r"(.*\.abc)#(.+)", re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def read_song(source: SongSource, progress: Progress | None = None) -> Song:
    """Read a MIDI file, a score or a recording. The content tells which it is, whatever the name.

    Args:
        source: A path, bytes or a binary file object. Where no file has the name, it may be that of a packaged song,
            or of an ABC book followed by "#" and the number or title of a tune.
        progress: Called while a recording is heard, with the share of the work that is done.

    Raises:
        SongError: With the file's name and the cause.
    """
    if isinstance(source, Song):
        return source
    given = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "the song")
    name = _UNPRINTABLE.sub("?", str(given))  # a message stays one printable line
    try:
        if not isinstance(source, str | os.PathLike):
            path = Path(given).resolve() if hasattr(source, "name") and isinstance(given, str) else None
            return replace(_read(_as_file(source), name, None, progress), path=path)
        path, tune = locate(source)
        with _open(path) as file:
            return replace(_read(file, name, tune, progress), path=path.resolve())
    except SongError as error:
        raise SongError(f"{name}: {error}") from None
    except OSError as error:
        raise SongError(f"{name}: {cause_of(error)}") from error


def locate(name: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The file that a name stands for, which need not exist, and the tune in it if the name chooses one."""
    path = Path(name)
    if os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it takes a name that is too long
        return path, None
    if book := _TUNE_IN_BOOK.fullmatch(os.fspath(name)):
        return Path(book[1]), book[2]
    return packaged.find(os.fspath(name)) or path, None


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except ValueError as error:  # a name that no file can have
        raise SongError(str(error)) from error
    except FileNotFoundError as error:
        meant = [] if path.suffix else get_close_matches(str(path).casefold(), packaged.CATALOGUE, n=1)
        raise SongError(cause_of(error) + "".join(f"; did you mean {name}?" for name in meant)) from error


def _as_file(source: bytes | BinaryIO) -> BinaryIO:
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise SongError(f"a path, bytes or a file opened with 'rb' is needed, not {type(source).__name__}")
    if getattr(source, "closed", False):
        raise SongError("the file is closed")
    return source


def _read(file: BinaryIO, name: str, tune: str | None, progress: Progress | None) -> Song:
    head = file.read(_HEAD)
    if not head.startswith(b"MThd") and recording.is_recording(head):
        return recording.read_recording(recording.rewound(file, head), name, progress)
    data = head + file.read(smf.MAX_BYTES + 1 - len(head))
    if len(data) > smf.MAX_BYTES:
        raise SongError(f"the file is larger than the limit of {smf.MAX_BYTES // 2**20} MB")
    if not head.startswith(b"MThd") and score.is_score(head):
        return score.read_score(data, name, tune)
    return read_midi(data, name)
