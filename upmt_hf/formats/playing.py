"""How each note of a song is played, by what its channel is set to at the time."""

from collections.abc import Iterator

import numpy as np

from upmt_hf.formats.midi.smf import EXPRESSION, PAN, PEDAL, VOLUME
from upmt_hf.formats.song import Song

MIDDLE, FULL = 64, 127  # of a controller's values


def programs(song: Song) -> np.ndarray:
    """Each note's General MIDI program: its part's, until its channel is given another."""
    chosen = np.array([part.program for part in song.parts])[song.notes["part"]]
    for outlet, own in _by_outlet(song):
        now = song.channels.setting(outlet, "program").at(song.notes["start"][own])
        _, firsts, parts = np.unique(song.notes["part"][own], return_index=True, return_inverse=True)
        changed = (now != now[firsts][parts]) & (now >= 0)
        chosen[own[changed]] = now[changed]
    return chosen


def heard_levels(song: Song) -> np.ndarray:
    """From 0 to 1, how far the faders let each note through. One that swells is heard as at its middle."""
    levels = np.ones(len(song.notes))
    for outlet, own in _by_outlet(song):
        starts, ends = song.notes["start"][own], song.notes["end"][own]
        moments = np.array([starts, (starts + ends) // 2])
        volume, expression = (song.channels.control(outlet, fader).at(moments) for fader in (VOLUME, EXPRESSION))
        levels[own] = (volume / FULL * expression / FULL).max(axis=0)
    return levels


def pans(song: Song) -> np.ndarray:
    """Where each note starts, from -1, left, to 1."""
    places = np.zeros(len(song.notes))
    for outlet, own in _by_outlet(song):
        places[own] = song.channels.control(outlet, PAN).at(song.notes["start"][own]) / MIDDLE - 1
    return places


def releases(song: Song) -> np.ndarray:
    """The tick at which the sustain pedal lets each note go."""
    ticks = song.notes["end"].copy()
    for outlet, own in _by_outlet(song):
        pedal, ends = song.channels.control(outlet, PEDAL), song.notes["end"][own]
        lifts = np.append(pedal.starts[pedal.values < MIDDLE], song.notes["end"].max())
        ticks[own] = np.where(pedal.at(ends - 1) >= MIDDLE, lifts[np.searchsorted(lifts[:-1], ends)], ends)
    return ticks


def _by_outlet(song: Song) -> Iterator[tuple[int, np.ndarray]]:
    """Each channel that has notes, with their indices."""
    return ((outlet, np.flatnonzero(song.outlets == outlet)) for outlet in np.unique(song.outlets).tolist())
