"""A new MIDI file from notes."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from upmt_hf.formats.midi import smf

DIVISION = 480  # ticks a quarter note
MELODY = "MELODY"  # the name that makes a part the melody

_SLOWEST = 2**24 - 1  # microseconds a quarter note
_CLICKS = (24, 8)  # MIDI clocks a metronome click, and thirty-seconds a quarter note
_PORTS = 128  # whose numbers fit a data byte
_PITCHED_OUTLETS = [outlet for outlet in range(smf.CHANNELS * _PORTS) if outlet % smf.CHANNELS != smf.DRUM_CHANNEL]


@dataclass(frozen=True)
class Player:
    """What one track plays.

    Attributes:
        name: The track's name.
        notes: Rows of (start tick, end tick, pitch, velocity), in any order.
        program: The General MIDI program, from 0.
        is_drum: Whether to play on the drum channel. Every other player gets a channel of its own.
        syllables: The (tick, text) of its lyrics. A syllable that ends a word ends in a space.
    """

    name: str
    notes: Iterable[Sequence[int]] | np.ndarray
    program: int = 0
    is_drum: bool = False
    syllables: Iterable[tuple[int, str]] = ()


def build(
    players: Sequence[Player],
    *,
    title: str = "",
    division: int = DIVISION,
    tempos: Iterable[tuple[int, float]] = (),
    metres: Iterable[tuple[int, int, int]] = (),
    keys: Iterable[tuple[int, int, bool]] = (),
    chord_symbols: Iterable[tuple[int, str]] = (),
    markers: Iterable[tuple[int, str]] = (),
) -> bytes:
    """A type 1 file: a conductor track, then a track for each player.

    Args:
        players: The tracks with notes.
        title: The song's name.
        division: Ticks a quarter note.
        tempos: Rows of (tick, quarter notes a minute).
        metres: Rows of (tick, numerator, denominator).
        keys: Rows of (tick, sharps or negative flats, whether minor).
        chord_symbols: Rows of (tick, text such as "F#m7/A").
        markers: Rows of (tick, text such as "Chorus").
    """
    conductor = [(0, smf.meta(smf.NAME, title.encode()))] if title else []
    for tick, count, unit in metres:
        conductor.append((tick, smf.meta(smf.METRE, bytes([count, int(unit).bit_length() - 1, *_CLICKS]))))
    conductor += [(tick, smf.meta(smf.KEY, struct.pack("b?", sharps, minor))) for tick, sharps, minor in keys]
    conductor += [(tick, smf.meta(smf.TEMPO, min(round(60e6 / bpm), _SLOWEST).to_bytes(3))) for tick, bpm in tempos]
    conductor += [(tick, smf.meta(smf.MARKER, text.encode())) for tick, text in markers]
    conductor += [(tick, smf.meta(smf.TEXT, text.encode())) for tick, text in chord_symbols]

    free = cycle(_PITCHED_OUTLETS)
    tracks = [conductor, *(_messages(each, smf.DRUM_CHANNEL if each.is_drum else next(free)) for each in players)]
    return from_tracks(tracks, division)


def from_tracks(tracks: Sequence[smf.Messages], division: int = DIVISION) -> bytes:
    """A type 1 file of these events. Those on one tick keep their order."""
    header = b"MThd" + struct.pack(">IHHH", 6, 1, len(tracks), division)
    return header + b"".join(smf.track_chunk(sorted(track, key=lambda message: message[0])) for track in tracks)


def _messages(player: Player, outlet: int) -> smf.Messages:
    """A player's events in the order that they take within a tick: releases, syllables, presses."""
    port, channel = divmod(outlet, smf.CHANNELS)
    messages = [(0, smf.meta(smf.NAME, player.name.encode()))] if player.name else []
    messages += [(0, smf.meta(smf.PORT, bytes([port])))] if port else []
    messages.append((0, bytes([smf.PROGRAM | channel, player.program])))
    notes = [smf.note(channel, *row) for row in np.array(list(player.notes), int).reshape(-1, 4).tolist()]
    messages += [release for _, release in notes]
    messages += [(tick, smf.meta(smf.LYRIC, text.encode())) for tick, text in player.syllables]
    return messages + [press for press, _ in notes]
