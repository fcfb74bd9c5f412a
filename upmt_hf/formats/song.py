"""A Song: a MIDI file together with the notes, parts and timing that its events make."""

import io
import os
import re
from collections import defaultdict, deque
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from upmt_hf.errors import SongError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.instruments import Instruments

MAX_NOTES = 100_000
MAX_PARTS = 512
MAX_OVERLAPS = 2_000_000  # pairs of notes held at once on one channel
DEFAULT_TEMPO = 500_000  # microseconds a quarter note
NEVER = np.iinfo(np.int64).max  # a tick after every other

# Times are ticks. `on` and `off` index the events of the part's track; `off` is -1 for a note never released,
# whose `end` is a guess.
NOTE = np.dtype([(field, np.int64) for field in ("part", "start", "end", "pitch", "velocity", "on", "off")])
# A release that ends no note. `offset` is where its key byte lies in the file.
STRAY = np.dtype([(field, np.int64) for field in ("outlet", "tick", "pitch", "offset")])


@dataclass(frozen=True)
class Part:
    """The notes of one channel in one track on one port. Tracks and channels count from 0."""

    port: int
    track: int
    channel: int
    name: str
    program: int
    is_drum: bool

    @property
    def outlet(self) -> int:
        """The channel counted on through the ports. Parts with the same outlet share one set of keys."""
        return 16 * self.port + self.channel


@dataclass(frozen=True, eq=False)
class Song:
    """A MIDI file as music.

    Attributes:
        name: What to call the song in messages.
        file: The bytes and events, untouched.
        parts: Every part that has notes. Users see part `i` as number `i + 1`.
        notes: A `NOTE` array in order of start, then pitch.
        strays: A `STRAY` array.
    """

    name: str
    file: smf.MidiFile
    parts: list[Part]
    notes: np.ndarray
    strays: np.ndarray

    def metas(self, kind: int) -> list[tuple[int, bytes]]:
        """The (tick, payload) of each meta event of one type, in time order."""
        return self._metas.get(kind, [])

    @cached_property
    def _metas(self) -> dict[int, list[tuple[int, bytes]]]:
        found = defaultdict(list)
        for event in sorted(
            (e for t in self.file.tracks for e in t.events if e.status == smf.META), key=lambda e: e[0]
        ):
            found[event.data[0]].append((event.tick, event.data[1:]))
        return found

    @cached_property
    def pitched(self) -> np.ndarray:
        """Which notes are not drums."""
        return ~np.array([part.is_drum for part in self.parts])[self.notes["part"]]

    @cached_property
    def tracks(self) -> np.ndarray:
        """The track of each note."""
        return np.array([part.track for part in self.parts])[self.notes["part"]]

    @cached_property
    def outlets(self) -> np.ndarray:
        """The port and channel of each note, as in `Part.outlet`."""
        return np.array([part.outlet for part in self.parts])[self.notes["part"]]

    def struck_during(self, notes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sort note indices by channel and press, and count the next ones that are pressed before each is released.

        Events count in the order in which a player sends them. A note that is never released holds its key for ever.
        """
        chosen = self.notes[notes]
        ticks = np.append(chosen["start"], np.where(chosen["off"] < 0, NEVER, chosen["end"]))
        places = np.append(chosen["on"], chosen["off"])
        sent = np.lexsort((places, np.tile(self.tracks[notes], 2), ticks, np.tile(self.outlets[notes], 2)))
        is_press = sent < len(notes)
        presses = np.empty_like(sent)
        presses[sent] = np.cumsum(is_press)
        order = sent[is_press]
        return notes[order], presses[order + len(notes)] - presses[order]

    @cached_property
    def tempos(self) -> np.ndarray:
        """Rows of (tick, microseconds a quarter note), from tick 0."""
        changes = {tick: int.from_bytes(data[:3]) for tick, data in self.metas(smf.TEMPO) if data[2:] and any(data[:3])}
        return np.array(list(({0: DEFAULT_TEMPO} | changes).items()))

    def seconds(self, ticks: np.ndarray) -> np.ndarray:
        """When the ticks sound."""
        if self.file.division < 0:
            return ticks / self.file.ticks_a_second
        starts, tick_length = self.tempos[:, 0], self.tempos[:, 1] / 1e6 / self.file.division
        elapsed = np.concatenate([[0], np.cumsum(np.diff(starts) * tick_length[:-1])])
        span = np.maximum(np.searchsorted(starts, ticks, side="right") - 1, 0)
        return elapsed[span] + (ticks - starts[span]) * tick_length[span]


SongSource = str | os.PathLike[str] | bytes | BinaryIO | Song


def read_song(source: SongSource) -> Song:
    """Read a path, bytes or a binary file object.

    Raises:
        SongError: With the file's name and the cause.
    """
    if isinstance(source, Song):
        return source
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "the song")
    name = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(name))  # a message stays one printable line
    try:
        return _song(name, smf.scan(_read_bytes(source)))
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


def _song(name: str, file: smf.MidiFile) -> Song:
    found: list[tuple[int, int, list[list[int]]]] = []
    strays: list[tuple[int, ...]] = []
    count = 0
    for number, track in enumerate(file.tracks):
        for channel, rows in sorted(_pair_notes(track, strays, MAX_NOTES - count).items()):
            found.append((number, channel, rows))
            count += len(rows)
    if not found:
        raise SongError("the MIDI file has no notes")
    if len(found) > MAX_PARTS:
        raise SongError(f"the file has more than the limit of {MAX_PARTS} parts")

    instruments = Instruments(file)
    parts: list[Part] = []
    tables = []
    for number, channel, rows in found:
        track, table = file.tracks[number], np.array([(len(parts), *row) for row in rows], NOTE)
        _end_unreleased(table, file.quarter)
        outlet = 16 * track.port + channel
        program, is_drum = instruments.program(outlet, rows[0][0]), instruments.is_drum(outlet, table["start"])
        parts.append(Part(track.port, number, channel, track.name, program, is_drum))
        tables.append(table)
    notes = np.concatenate(tables)
    song = Song(name, file, parts, notes[np.lexsort((notes["pitch"], notes["start"]))], np.array(strays, STRAY))
    _, overlaps = song.struck_during(np.flatnonzero(np.isin(song.outlets, song.outlets[song.pitched])))
    if overlaps.sum() > MAX_OVERLAPS:
        raise SongError(f"too many notes are held at once: more than the limit of {MAX_OVERLAPS:,} overlapping pairs")
    return song


def _pair_notes(track: smf.Track, strays: list[tuple[int, ...]], most: int) -> dict[int, list[list[int]]]:
    """Each channel's [start, end, pitch, velocity, on, off]. A release ends the oldest note on its key."""
    channels = defaultdict(list)
    held: dict[tuple[int, int], deque[list[int]]] = defaultdict(deque)
    for index, (tick, status, data, end) in enumerate(track.events):
        if status >= smf.AFTERTOUCH or data[0] > 127:
            continue
        waiting = held[status & 0x0F, data[0]]
        if status >= smf.NOTE_ON and data[1]:
            if (most := most - 1) < 0:
                raise SongError(f"the file has more than the limit of {MAX_NOTES:,} notes")
            waiting.append([tick, tick, data[0], min(data[1], 127), index, -1])
            channels[status & 0x0F].append(waiting[-1])
        elif waiting:
            note = waiting.popleft()
            note[1], note[5] = tick, index
        else:
            strays.append((16 * track.port + (status & 0x0F), tick, data[0], end - 2))
    return channels


def _end_unreleased(part: np.ndarray, quarter: int) -> None:
    """Let a note that is never released last to its part's next chord, at most four quarter notes."""
    unreleased = part["off"] < 0
    starts = part["start"][unreleased]
    following = np.searchsorted(part["start"], starts + quarter / 8)
    ends = np.append(part["start"], part["start"][-1] + 2 * quarter)[following]
    part["end"][unreleased] = np.minimum(ends, starts + 4 * quarter)
