"""What a song sounds like, as a table of notes in seconds that any synthesizer can play."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from upmt_hf.formats.midi import smf
from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import STEPS, Lead

RATE = 32_000  # samples a second
DRUMS = 128  # stands beside the General MIDI programs
SOUND = np.dtype(
    [("start", float), ("end", float), ("pitch", int), ("velocity", int), ("program", int), ("melody", bool)]
)

_VOLUME, _EXPRESSION, _PEDAL = 7, 11, 64
_FIRST_EFFECT = 96  # from here on, some programs have no clear pitch
_SHORTEST, _LONGEST = 0.06, 12.0  # seconds that a note lasts
_LEAD_IN, _PAUSE, _LONGEST_SILENCE = 0.1, 1.2, 4.0  # seconds


def perform(analysis: Analysis) -> np.ndarray:
    """A `SOUND` for each note in time order, with tempo, volume and sustain pedal applied and long silences cut."""
    song, tune = analysis.song, analysis.melody.notes
    notes = song.notes
    sounds = np.zeros(len(notes), SOUND)
    sounds["program"] = np.array([DRUMS if part.is_drum else part.program for part in song.parts])[notes["part"]]
    sounds["pitch"] = notes["pitch"]
    releases, levels = _controlled(song)
    sounds["velocity"] = np.clip(notes["velocity"] * levels / max(levels.max(), 1e-9), 0, 127)
    sounds["start"], sounds["end"] = song.seconds(notes["start"]), song.seconds(releases)

    # The melody must carry even where a karaoke file mutes it, or a pedal would blur it.
    sounds["melody"][tune] = True
    sounds["velocity"][tune] = _evened(notes["velocity"][tune])
    sounds["end"][tune[:-1]] = np.minimum(sounds["end"][tune[:-1]], sounds["start"][tune[1:]])
    sounds["program"][tune[sounds["program"][tune] >= _FIRST_EFFECT]] = 0
    return sounds[sounds["velocity"] > 0]


def perform_passages(passages: Sequence[Lead]) -> np.ndarray:
    """Melodies alone on a piano, one after another."""
    tables, clock = [], 0.0
    for lead in passages:
        step = 60 / STEPS / lead.tempos
        sounds = np.zeros(len(lead), SOUND)
        sounds["start"] = clock + np.cumsum(lead.gaps * step) - lead.gaps * step
        sounds["end"] = sounds["start"] + np.maximum(lead.durations, np.minimum(lead.gaps, STEPS)) * step
        sounds["pitch"], sounds["velocity"], sounds["melody"] = lead.pitches, _evened(lead.velocities), True
        tables.append(sounds)
        clock = sounds["end"].max() + _PAUSE
    return np.concatenate(tables)


def tightened(sounds: np.ndarray) -> np.ndarray:
    """The same sounds with no stuck note, no silence before the first, and no long wait between."""
    sounds = sounds.copy()
    lengths = np.clip(sounds["end"] - sounds["start"], _SHORTEST, _LONGEST)
    silences = sounds["start"][1:] - np.maximum.accumulate(sounds["start"] + lengths)[:-1]
    sounds["start"] -= np.cumsum(np.append(sounds["start"][0] - _LEAD_IN, np.maximum(silences - _LONGEST_SILENCE, 0)))
    sounds["end"] = sounds["start"] + lengths
    return sounds


def _evened(velocities: np.ndarray) -> np.ndarray:
    return np.clip(92 + (velocities - np.median(velocities)) / 2, 60, 120)


def _controlled(song: Song) -> tuple[np.ndarray, np.ndarray]:
    """For each note, the tick at which the pedal lets it go, and the level that its channel's faders give it."""
    changes = _control_changes(song)
    releases, levels = song.notes["end"].copy(), np.ones(len(song.notes))
    channels = song.outlets
    for channel in np.unique(channels).tolist():
        chosen = channels == channel
        starts, ends = song.notes["start"][chosen], song.notes["end"][chosen]
        for control, default in ((_VOLUME, 100), (_EXPRESSION, 127)):
            ticks, values = np.array([(-1, default), *changes[channel, control]]).T
            # A note that swells from nothing is heard at the level of its middle.
            at = np.searchsorted(ticks, [starts, (starts + ends) // 2], side="right") - 1
            levels[chosen] *= values[at].max(axis=0) / 127
        ticks, values = np.array([(-1, 0), *changes[channel, _PEDAL]]).T
        down = values[np.searchsorted(ticks, ends) - 1] >= 64
        lifts = np.append(ticks[values < 64], song.notes["end"].max())
        releases[chosen] = np.where(down, lifts[np.searchsorted(lifts[:-1], ends)], ends)
    return releases, levels


def _control_changes(song: Song) -> dict[tuple[int, int], list[tuple[int, int]]]:
    """The (tick, value) changes of each (16 * port + channel, controller), in time order."""
    ports = dict(zip(song.tracks.tolist(), (song.outlets // 16).tolist(), strict=True))
    changes = defaultdict(list)
    for number, track in enumerate(song.file.tracks):
        for tick, status, data, _ in track.events:
            if status & 0xF0 == smf.CONTROL:
                changes[16 * ports.get(number, 0) + (status & 0x0F), data[0]].append((tick, data[1] & 0x7F))
    for values in changes.values():
        values.sort(key=lambda change: change[0])
    return changes
