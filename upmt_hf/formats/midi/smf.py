"""A lenient scanner for Standard MIDI Files that remembers where each event's bytes lie."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from upmt_hf.errors import SongError

SUFFIXES = (".mid", ".midi", ".kar", ".rmi")
MAX_BYTES = 16 * 2**20
MAX_EVENTS = 400_000
MAX_CHUNKS = 4096

NOTE_OFF, NOTE_ON, AFTERTOUCH, CONTROL, PROGRAM, BEND = 0x80, 0x90, 0xA0, 0xB0, 0xC0, 0xE0
SYSEX, ESCAPE, META = 0xF0, 0xF7, 0xFF
TEXT, NAME, INSTRUMENT, LYRIC, MARKER, CUE, DEVICE = 0x01, 0x03, 0x04, 0x05, 0x06, 0x07, 0x09
PORT, END, TEMPO, METRE, KEY, SEQUENCER = 0x21, 0x2F, 0x51, 0x58, 0x59, 0x7F
BANK, MODULATION, VOLUME, PAN, EXPRESSION, PEDAL, RESET_CONTROLLERS = 0, 1, 7, 10, 11, 64, 121  # controllers
CHANNELS, DRUM_CHANNEL = 16, 9
PORTS = 256

Messages = list[tuple[int, bytes]]  # (tick, the bytes after the delta time)
# A message to a channel. `kind` is its status without the channel, `first` and `second` are its data bytes, and
# `offset` is where the first of them lies in the file.
MESSAGE = np.dtype([(name, np.int64) for name in ("tick", "kind", "channel", "first", "second", "offset")])

_LONGEST_WRAPPER = 4096  # bytes before the header
_HEADER_SIZE, _END_SIZE = 14, 4  # bytes, the latter of an end-of-track event
# The data bytes that follow each status byte.
_DATA_SIZE = [0] * 0x80 + [2] * 0x40 + [1] * 0x20 + [2] * 0x10 + [0, 1, 2, 1] + [0] * 12


class Event(NamedTuple):
    """One event of a track.

    Attributes:
        tick: Absolute time.
        status: The status byte, also where the file leaves it out.
        data: The data bytes, without a length field. A meta event's start with its type.
        end: File offset just past the event, so its data lies right before.
    """

    tick: int
    status: int
    data: bytes
    end: int

    @property
    def payload(self) -> bytes:
        """What follows a meta event's type."""
        return self.data[1:]

    @property
    def ends_track(self) -> bool:
        """Whether this is the end-of-track event."""
        return self.status == META and self.data[0] == END


@dataclass(frozen=True, eq=False)
class Track:
    """A track chunk, whose body is `raw[start:end]`.

    Attributes:
        start: Offset of the body.
        end: Offset past it.
        system: The meta and system events.
        messages: The other events, as a `MESSAGE` array.
    """

    start: int
    end: int
    system: list[Event]
    messages: np.ndarray = field(default_factory=lambda: np.empty(0, MESSAGE))

    @cached_property
    def events(self) -> list[Event]:
        """Every event, in the order of the file."""
        events = [
            Event(tick, kind | channel, bytes((first, second)[: _DATA_SIZE[kind]]), offset + _DATA_SIZE[kind])
            for tick, kind, channel, first, second, offset in self.messages.tolist()
        ]
        return sorted(events + self.system, key=lambda event: event.end)

    @property
    def size(self) -> int:
        """The number of events."""
        return len(self.system) + len(self.messages)

    def first(self, kind: int) -> bytes:
        """The payload of the first meta event of one type, or no bytes."""
        return next((event.payload for event in self.metas if event.data[0] == kind), b"")

    @cached_property
    def metas(self) -> list[Event]:
        """The meta events."""
        return [event for event in self.system if event.status == META]


@dataclass(frozen=True, eq=False)
class MidiFile:
    """A file's bytes and the events in them.

    Attributes:
        raw: The whole file.
        header: Offset of the MIDI header, which is 0 unless a container such as RMID wraps it.
        format: Type 0, 1 or 2.
        division: Ticks a quarter note, or SMPTE time if negative.
        tracks: The track chunks.
    """

    raw: bytes
    header: int
    format: int
    division: int
    tracks: list[Track]

    def track_at(self, offsets: np.ndarray | int) -> np.ndarray:
        """The number of the track that holds each offset."""
        return np.searchsorted([track.start for track in self.tracks], offsets) - 1

    def metas(self, kind: int) -> list[Event]:
        """The meta events of one type, in time order."""
        return self._metas.get(kind, [])

    @cached_property
    def _metas(self) -> dict[int, list[Event]]:
        found = defaultdict(list)
        for event in sorted((event for track in self.tracks for event in track.metas), key=lambda event: event.tick):
            found[event.data[0]].append(event)
        return found

    @property
    def ticks_a_second(self) -> float:
        """The resolution of a file in SMPTE time."""
        frames = -(self.division >> 8)
        return (30_000 / 1001 if frames == 29 else frames) * (self.division & 0xFF)

    @property
    def quarter(self) -> int:
        """The ticks in a quarter note; in SMPTE time, in one at the default tempo."""
        return self.division if self.division > 0 else math.ceil(self.ticks_a_second / 2)


def scan(raw: bytes) -> MidiFile:
    """Find every event, past wrappers, unknown chunks and trailing bytes.

    Raises:
        SongError: The bytes are not MIDI, are cut off, or exceed a limit.
    """
    header = _header_offset(raw)
    file_format, announced, division = struct.unpack_from(">HHh", raw, header + 8)
    if division == 0 or (division < 0 and division & 0xFF == 0):
        raise SongError("the MIDI header is damaged: it gives no time resolution")
    tracks: list[Track] = []
    allowance = MAX_EVENTS
    for start, end in _track_spans(raw, header, announced):
        track = _scan_track(raw, start, min(end, len(raw)), allowance)
        if (allowance := allowance - track.size) < 0:
            raise SongError(f"the file has more than the limit of {MAX_EVENTS:,} MIDI events")
        # Some programs miscount a track, or drop the tail of its end-of-track; neither loses music.
        if end > len(raw) + _END_SIZE and not (track.system and track.system[-1].ends_track):
            raise SongError("the MIDI file is cut off in the middle of a track")
        tracks.append(track)
    if announced and not tracks:
        raise SongError("the MIDI file is cut off: it has a header but no tracks")
    return MidiFile(raw, header, file_format, division, tracks)


def _header_offset(raw: bytes) -> int:
    if not raw:
        raise SongError("the file is empty")
    at = 0 if raw.startswith(b"MThd") else raw.find(b"MThd\0\0\0\6", 0, _LONGEST_WRAPPER)
    if at < 0:
        raise SongError("this is not a MIDI file, a score or a recording")
    if len(raw) < at + _HEADER_SIZE:
        raise SongError("the MIDI file is cut off in its header")
    return at


def _track_spans(raw: bytes, at: int, missing: int) -> Iterator[tuple[int, int]]:
    """The start and end of each track's body. While tracks are missing, a wrong length does not hide the next."""
    for _ in range(MAX_CHUNKS + 1):
        name, size = struct.unpack_from(">4sI", raw, at)
        start, at = at + 8, at + 8 + size
        missing -= name == b"MTrk"
        if missing > 0 and not _is_chunk(raw, at) and (found := raw.find(b"MTrk", start)) >= 0:
            at = found
        if name == b"MTrk":
            yield start, at
        if not _is_chunk(raw, at):
            return
    raise SongError(f"the file has more than the limit of {MAX_CHUNKS:,} tracks")


def _is_chunk(raw: bytes, at: int) -> bool:
    """Whether a track starts here, or another chunk with a printable name that fits in the file."""
    name, size = raw[at : at + 4], int.from_bytes(raw[at + 4 : at + 8])
    return at + 8 <= len(raw) and (name == b"MTrk" or (min(name) >= 0x20 and at + 8 + size <= len(raw)))


def _scan_track(raw: bytes, start: int, end: int, most: int) -> Track:
    """The events up to the end-of-track, up to the first that is incomplete, or up to one more than `most`."""
    system: list[Event] = []
    rows: list[int] = []  # the tick, status and data offset of each channel message
    at, tick, running = start, 0, 0
    with suppress(IndexError):  # the file ends inside an event, which `scan` judges
        for _ in range(most + 1):
            if at >= end:
                break
            if (delta := raw[at]) < 0x80:
                at += 1
            elif raw[at + 1] < 0x80:  # nearly every other delta, read in line for speed
                delta, at = (delta & 0x7F) << 7 | raw[at + 1], at + 2
            else:
                delta, at = read_quantity(raw, at)
            tick += delta
            if (status := raw[at]) >= SYSEX:
                event = _system_event(raw, at, tick)
                if (at := event.end) <= end:
                    system.append(event)
                if event.ends_track:
                    break
                continue
            if status & 0x80:
                running, at = status, at + 1
            if not running or at + _DATA_SIZE[running] > end:
                break
            rows += (tick, running, at)
            at += _DATA_SIZE[running]
    return Track(start, end, system, _messages(raw, rows))


def _system_event(raw: bytes, at: int, tick: int) -> Event:
    status, at = raw[at], at + 1
    kind = raw[at : at + (status == META)]
    size, at = read_quantity(raw, at + len(kind)) if status in (META, SYSEX, ESCAPE) else (_DATA_SIZE[status], at)
    return Event(tick, status, kind + raw[at : at + size], at + size)


def _messages(raw: bytes, rows: list[int]) -> np.ndarray:
    ticks, statuses, offsets = np.array(rows, np.int64).reshape(-1, 3).T
    first, second = np.frombuffer(raw, np.uint8).take([offsets, offsets + 1], mode="clip")
    return np.column_stack([ticks, statuses & 0xF0, statuses & 0x0F, first, second, offsets]).ravel().view(MESSAGE)


def read_quantity(raw: bytes | bytearray, at: int) -> tuple[int, int]:
    """The variable-length number at an offset, and the offset past it."""
    value = 0
    for offset in range(at, at + 5):
        value = value << 7 | raw[offset] & 0x7F
        if raw[offset] < 0x80:
            return value, offset + 1
    raise SongError("the MIDI file is damaged: a time or length in it never ends")


def quantity(value: int) -> bytes:
    """A number in variable-length form."""
    shifts = range((value.bit_length() - 1) // 7 * 7, 0, -7)
    return bytes([*(value >> shift & 0x7F | 0x80 for shift in shifts), value & 0x7F])


def meta(kind: int, payload: bytes = b"") -> bytes:
    """A meta event, without its time."""
    return bytes([META, kind]) + quantity(len(payload)) + payload


def note(channel: int, start: int, end: int, pitch: int, velocity: int) -> Messages:
    """The (tick, message) of a note's press and of its release, at least a tick later."""
    press = bytes([NOTE_ON | channel, pitch, min(max(velocity, 1), 127)])
    return [(start, press), (max(end, start + 1), bytes([NOTE_OFF | channel, pitch, 0]))]


def track_chunk(messages: Iterable[tuple[int, bytes]], end: int = 0, tail: bytes = b"") -> bytes:
    """A track of (tick, message) pairs in time order, closed no earlier than tick `end` and padded with `tail`."""
    body, now = bytearray(), 0
    for tick, message in messages:
        body += quantity(int(tick) - now) + message
        now = int(tick)
    body += quantity(max(end - now, 0)) + meta(END) + tail
    return b"MTrk" + len(body).to_bytes(4) + body
