"""A Song: a MIDI file together with the notes, parts and timing that its events make."""

import os
from collections import defaultdict, deque
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from upmt_hf.errors import SongError
from upmt_hf.music import smf

MAX_NOTES = 100_000
DEFAULT_TEMPO = 500_000  # microseconds a quarter note
DRUM_CHANNEL = 9
NEVER = np.iinfo(np.int64).max  # a tick after every other

# Times are ticks. `on` and `off` index the events of the part's track; `off` is -1 for a note never released.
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
        changes = {tick: int.from_bytes(data[:3]) for tick, data in self.metas(smf.TEMPO) if any(data[:3])}
        return np.array(list(({0: DEFAULT_TEMPO} | changes).items()))

    def seconds(self, ticks: np.ndarray) -> np.ndarray:
        """When the ticks sound."""
        division = self.file.division
        if division < 0:
            frames = -(division >> 8)
            return ticks / ((29.97 if frames == 29 else frames) * (division & 0xFF))
        starts, tick_length = self.tempos[:, 0], self.tempos[:, 1] / 1e6 / division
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
    name = str(source) if isinstance(source, str | os.PathLike) else str(getattr(source, "name", "the song"))
    try:
        return _song(name, smf.scan(_read_bytes(source)))
    except OSError as error:
        raise SongError(f"{name}: {(error.strerror or str(error)).lower()}") from error
    except SongError as error:
        raise SongError(f"{name}: {error}") from None


def _read_bytes(source: str | os.PathLike[str] | bytes | BinaryIO) -> bytes:
    if isinstance(source, bytes):
        return source
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            return file.read(smf.MAX_BYTES + 1)
    return source.read(smf.MAX_BYTES + 1)


def _song(name: str, file: smf.MidiFile) -> Song:
    parts: list[Part] = []
    rows: list[tuple[int, ...]] = []
    strays: list[tuple[int, ...]] = []
    ports = [track.port for track in file.tracks]
    programs, drums = _channel_setup(file, ports)
    for number, (track, port) in enumerate(zip(file.tracks, ports, strict=True)):
        title = track.first(smf.NAME) or track.first(smf.INSTRUMENT)
        label = "".join(filter(str.isprintable, title[:200].decode(errors="replace"))).strip()
        for channel, notes in sorted(_pair_notes(track, strays).items()):
            rows += [(len(parts), *note) for note in notes]
            parts.append(Part(port, number, channel, label, programs[port, channel], (port, channel) in drums))
        if len(rows) > MAX_NOTES:
            raise SongError(f"the file has more than the limit of {MAX_NOTES:,} notes")
    if not rows:
        raise SongError("the MIDI file has no notes")
    table = np.array(rows, NOTE)
    return Song(name, file, parts, table[np.lexsort((table["pitch"], table["start"]))], np.array(strays, STRAY))


def _pair_notes(track: smf.Track, strays: list[tuple[int, ...]]) -> dict[int, list[list[int]]]:
    """Each channel's [start, end, pitch, velocity, on, off]. A release ends the oldest note on its key."""
    channels = defaultdict(list)
    held: dict[tuple[int, int], deque[list[int]]] = defaultdict(deque)
    for index, (tick, status, data, end) in enumerate(track.events):
        if status >= smf.AFTERTOUCH or data[0] > 127:
            continue
        waiting = held[status & 0x0F, data[0]]
        if status >= smf.NOTE_ON and data[1]:
            waiting.append([tick, track.events[-1].tick, data[0], data[1], index, -1])
            channels[status & 0x0F].append(waiting[-1])
        elif waiting:
            note = waiting.popleft()
            note[1], note[5] = tick, index
        else:
            strays.append((16 * track.port + (status & 0x0F), tick, data[0], end - 2))
    return channels


def _channel_setup(file: smf.MidiFile, ports: list[int]) -> tuple[dict[tuple[int, int], int], set[tuple[int, int]]]:
    """The first program of each (port, channel), and those that General MIDI, GS or XG make drums."""
    programs: dict[tuple[int, int], int] = {}
    drums = {(port, DRUM_CHANNEL) for port in ports}
    for track, port in zip(file.tracks, ports, strict=True):
        for _, status, data, _ in track.events:
            if status & 0xF0 == smf.PROGRAM:
                programs.setdefault((port, status & 0x0F), data[0] & 0x7F)
            elif status == smf.SYSEX and (channel := _drum_channel(data)) is not None:
                drums.add((port, channel))
    return defaultdict(int, programs), drums


def _drum_channel(sysex: bytes) -> int | None:
    """The channel that a GS "use for rhythm part" or an XG "part mode" message turns into drums."""
    match list(sysex[:8]):
        case [0x41, _, 0x42, 0x12, 0x40, block, 0x15, kit] if kit and block >> 4 == 1:
            return (DRUM_CHANNEL, *range(9), *range(10, 16))[block & 0x0F]
        case [0x43, _, 0x4C, 0x08, channel, 0x07, mode, *_] if mode:
            return channel
    return None
