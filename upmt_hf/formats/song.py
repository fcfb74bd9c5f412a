"""A Song: a MIDI file together with the notes, parts and timing that its events make."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.channels import Channels
from upmt_hf.formats.midi.symbols import find_symbols
from upmt_hf.formats.midi.text import find_lyrics, find_title
from upmt_hf.theory.indexing import latest
from upmt_hf.theory.spelling import MOST_SHARPS

Origin = Literal["midi", "score", "recording"]

MAX_NOTES, MAX_BARS, MAX_QUARTERS = 100_000, 10_000, 40_000
DEFAULT_TEMPO = 500_000  # microseconds a quarter note
NEVER = np.iinfo(np.int64).max  # a tick after every other

# Times are ticks. `pitch` is what sounds, and `key` what is pressed. `outlet` is the channel counted on through the
# ports, 16 * port + channel: notes of one outlet share a set of keys. `on` and `off` are where the key bytes of the
# press and the release lie in the file; `off` is -1 for a note never released, whose `end` is a guess.
_NUMBERS = ("part", "start", "end", "pitch", "velocity", "key", "track", "outlet", "on", "off", "is_switch")
NOTE = np.dtype([(field, np.int64) for field in _NUMBERS])


def strand_of(notes: np.ndarray) -> np.ndarray:
    """A number for each `NOTE`, which those of one track and outlet share."""
    return notes["track"] * smf.PORTS * smf.CHANNELS + notes["outlet"]


@dataclass(frozen=True)
class Part:
    """What one player plays: usually one channel of one track.

    Attributes:
        track: Its first track, from 0.
        channel: Its lowest channel, from 0.
        name: The name of that track.
        program: Its General MIDI program, from 0.
        is_drum: Whether its keys choose drums and not pitches.
    """

    track: int
    channel: int
    name: str
    program: int
    is_drum: bool


@dataclass(frozen=True, eq=False)
class Song:
    """A MIDI file as music.

    Attributes:
        name: What to call the song in messages.
        file: The bytes and events, untouched.
        channels: What its controllers, wheels and tunings do.
        parts: Every part that has notes. Users see part `i` as number `i + 1`.
        notes: A `NOTE` array in order of start, then pitch.
        strays: The releases that end no note, as rows of `channels.messages`.
        origin: What was read. A score or a recording has become a MIDI file.
        notices: What the user should know about how it was read.
        path: The file that it was read from, with links resolved.
    """

    name: str
    file: smf.MidiFile
    channels: Channels
    parts: list[Part]
    notes: np.ndarray
    strays: np.ndarray
    origin: Origin = "midi"
    notices: tuple[str, ...] = ()
    path: Path | None = None

    def metas(self, kind: int) -> list[tuple[int, bytes]]:
        """The (tick, payload) of each meta event of one type, in time order."""
        return [(event.tick, event.payload) for event in self.file.metas(kind)]

    @cached_property
    def title(self) -> str:
        """What the file calls the song, or nothing."""
        return find_title(self.file)

    @cached_property
    def syllables(self) -> list[tuple[int, str]]:
        """The (tick, text) of each sung syllable in order, with the space or hyphen that the file gives it."""
        return [(event.tick, syllable) for event, syllable in find_lyrics(self.file) if syllable]

    @cached_property
    def chord_symbols(self) -> list[tuple[int, str]]:
        """The (tick, text such as "F#m7/A" or "N.C.") of each chord symbol in order."""
        return [(symbol.event.tick, symbol.chord) for chart in find_symbols(self.file)[:1] for symbol in chart]

    @cached_property
    def key_signatures(self) -> list[tuple[int, int]]:
        """The (tick, sharps) of each valid key signature in order. Flats are negative."""
        written = [(tick, int.from_bytes(data[:1], signed=True)) for tick, data in self.metas(smf.KEY)]
        return [(tick, sharps) for tick, sharps in written if abs(sharps) <= MOST_SHARPS]

    @cached_property
    def audible(self) -> np.ndarray:
        """Which notes make a sound. A keyswitch only chooses an articulation."""
        return self.notes["is_switch"] == 0

    @cached_property
    def pitched(self) -> np.ndarray:
        """Which notes are neither drums nor keyswitches."""
        return self.audible & ~np.array([part.is_drum for part in self.parts])[self.notes["part"]]

    @property
    def tracks(self) -> np.ndarray:
        """The track of each note."""
        return self.notes["track"]

    @property
    def outlets(self) -> np.ndarray:
        """The port and channel of each note, as 16 * port + channel."""
        return self.notes["outlet"]

    def struck_during(self, notes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sort note indices by channel and press, and count the next ones that are pressed before each is released.

        Events count in the order in which a player sends them. A note that is never released holds its key for ever.
        """
        chosen = self.notes[notes]
        ticks = np.append(chosen["start"], np.where(chosen["off"] < 0, NEVER, chosen["end"]))
        places = np.append(chosen["on"], chosen["off"])
        sent = np.lexsort((places, ticks, np.tile(self.outlets[notes], 2)))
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
        span = latest(starts, ticks)
        return elapsed[span] + (ticks - starts[span]) * tick_length[span]


SongSource = str | os.PathLike[str] | bytes | BinaryIO | Song
