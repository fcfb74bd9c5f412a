"""Recordings: the tune in a sound file, heard as a Song. The libraries for sound load only when one is read."""

import io
import re
from collections.abc import Callable
from typing import BinaryIO

from upmt_hf.errors import SongError
from upmt_hf.formats.song import Song

SUFFIXES = (
    *(".mp3", ".m4a", ".aac", ".wav", ".flac", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".caf", ".wma", ".amr"),
    *(".webm", ".mp4", ".m4v", ".mov", ".mkv", ".avi", ".3gp", ".wmv", ".mpg", ".mts"),
)

Progress = Callable[[float], None]

_MAX_PIPED_BYTES = 2**28
_SIGNATURE = re.compile(
    rb"""
    ID3 | \0*\xff[\xe2-\xe5\xf0-\xf5\xf8-\xfd]  # MP3 and AAC; \xff\xfe would be UTF-16 text
    | (RIFF|RF64)....(WAVE|AVI) | FORM....AIF | caff | fLaC | OggS | \#!AMR
    | ....(ftyp|moov|mdat|wide)  # M4A, MP4 and QuickTime
    | \x1a\x45\xdf\xa3  # WebM and Matroska
    | \x30\x26\xb2\x75  # Windows Media
    | \0\0\x01\xba | (....)?G\x40[\0\x11]  # MPEG video
    """,
    re.VERBOSE | re.DOTALL,
)


def is_recording(head: bytes) -> bool:
    """Whether a file that starts with these bytes is sound or video."""
    return _SIGNATURE.match(head) is not None


def rewound(file: BinaryIO, head: bytes) -> BinaryIO:
    """A file that can seek and starts with `head`, which was just read from `file`. A pipe is read into memory."""
    if getattr(file, "seekable", bool)() and file.tell() == len(head):
        return file
    rest = file.read(_MAX_PIPED_BYTES + 1)
    if len(rest) > _MAX_PIPED_BYTES:
        raise SongError(f"a recording from a pipe is larger than the limit of {_MAX_PIPED_BYTES // 2**20} MB")
    return io.BytesIO(head + rest)


def read_recording(source: BinaryIO, name: str, progress: Progress | None = None) -> Song:
    """Hear the melody, beat and chords of a recording. The notes fall at the recording's own seconds.

    Args:
        source: A binary file that can seek. It is read from its start.
        name: What to call the song in messages.
        progress: Called now and then with the share of the work that is done, from 0 to 1.

    Raises:
        SongError: The file is damaged or too long, or holds no tune. The message lacks the name.
    """
    from upmt_hf.formats.recording.sound import decode
    from upmt_hf.formats.recording.transcription import transcribe

    return transcribe(decode(source), name, progress or (lambda share: None))
