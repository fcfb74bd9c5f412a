"""What a song sounds like, as notes and bends in seconds that any synthesizer can play."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from upmt_hf.formats import playing
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.theory.metre import STEPS

RATE = 32_000  # samples a second
BLOCK = 2 * RATE  # samples that are played, mixed and written at a time
DRUMS = 128  # stands beside the General MIDI programs

# Times are seconds. `key` is what was pressed, and `pitch` the nearest to what sounds under its `channel`'s bend.
# `pan` goes from -1, left, to 1.
SOUND = np.dtype(
    [(name, float) for name in ("start", "end", "pan")]
    + [(name, int) for name in ("key", "pitch", "velocity", "program", "channel")]
    + [("melody", bool)]
)
Blocks = Generator[np.ndarray, None, None]  # float32, each (2, BLOCK): left and right
Curve = tuple[np.ndarray, np.ndarray]  # increasing times, and a value for each

_FIRST_EFFECT = 96  # from here on, some programs have no clear pitch
_MELODY_VELOCITIES = (70, 100)  # between which its typical note is played
_SHORTEST, _LONGEST = 0.06, 24.0  # seconds that a note lasts
_LONGEST_PEDAL = 3.0  # seconds that it rings on; in some files the pedal never lifts
_LEAD_IN, _PAUSE, _LONGEST_SILENCE = 0.1, 1.2, 4.0  # seconds


@dataclass(frozen=True, eq=False)
class Performance:
    """Notes to play.

    Attributes:
        sounds: A `SOUND` array in order of start.
        bends: For each channel that bends, the seconds from which each bend in semitones holds.
    """

    sounds: np.ndarray
    bends: dict[int, Curve] = field(default_factory=dict)

    def only(self, chosen: np.ndarray) -> Self:
        """The sounds in a mask."""
        return replace(self, sounds=self.sounds[chosen])

    def since(self, seconds: float) -> Self:
        """What sounds from a moment on, timed from there. Notes that are held through it are struck anew."""
        sounds = self.sounds[self.sounds["end"] > seconds]
        sounds["start"] = np.maximum(sounds["start"] - seconds, 0)
        sounds["end"] -= seconds
        bends = {channel: (times - seconds, semitones) for channel, (times, semitones) in self.bends.items()}
        return replace(self, sounds=sounds, bends=bends)

    def bend(self, channel: int, start: float, end: float) -> Curve:
        """A channel's bend between two moments, the first of its times being `start`."""
        if channel not in self.bends:
            return np.array([start]), np.zeros(1)
        times, semitones = self.bends[channel]
        first = max(int(np.searchsorted(times, start, side="right")) - 1, 0)
        stop = max(int(np.searchsorted(times, end)), first + 1)
        return np.append(start, times[first + 1 : stop]), semitones[first:stop]


def perform(analysis: Analysis) -> Performance:
    """A song under its tempo, programs, faders, pedal and bends, at its own seconds."""
    song, tune = analysis.song, analysis.melody.notes
    sounds = np.zeros(len(song.notes), SOUND)
    sounds["key"], sounds["pitch"], sounds["channel"] = song.notes["key"], song.notes["pitch"], song.outlets
    sounds["start"] = song.seconds(song.notes["start"])
    sounds["end"] = np.minimum(song.seconds(playing.releases(song)), song.seconds(song.notes["end"]) + _LONGEST_PEDAL)
    sounds["program"], sounds["pan"] = np.where(song.pitched, playing.programs(song), DRUMS), playing.pans(song)
    levels = playing.heard_levels(song)
    sounds["velocity"] = song.notes["velocity"] * levels / (levels.max() or 1) * song.audible

    # The melody must carry even where a karaoke file mutes it, or a pedal would blur it.
    sounds["melody"][tune] = True
    sounds["velocity"][tune] = _evened(song.notes["velocity"][tune])
    sounds["end"][tune[:-1]] = np.minimum(sounds["end"][tune[:-1]], sounds["start"][tune[1:]])
    sounds["program"][tune[sounds["program"][tune] >= _FIRST_EFFECT]] = 0

    bends = {}
    for outlet in filter(song.channels.is_bent, np.unique(song.outlets).tolist()):
        cents = song.channels.bend(outlet)
        bends[outlet] = song.seconds(cents.starts), cents.values / 100
    return Performance(sounds[sounds["velocity"] > 0], bends)


def perform_passages(passages: Sequence[Lead]) -> Performance:
    """Melodies alone on a piano, one after another."""
    tables, clock = [], 0.0
    for lead in passages:
        step = 60 / STEPS / lead.tempos
        sounds = np.zeros(len(lead), SOUND)
        sounds["start"] = clock + np.cumsum(lead.gaps * step) - lead.gaps * step
        sounds["end"] = sounds["start"] + np.maximum(lead.durations, np.minimum(lead.gaps, STEPS)) * step
        sounds["key"] = sounds["pitch"] = lead.pitches
        sounds["velocity"], sounds["melody"] = _evened(lead.velocities), True
        tables.append(sounds)
        clock = sounds["end"].max() + _PAUSE
    return Performance(np.concatenate(tables))


def tightened(performance: Performance) -> tuple[Performance, Curve]:
    """A performance with no stuck note, no silence before the first, and no long wait between.

    Returns:
        It, and the points through which `np.interp` maps the old seconds to the new.
    """
    sounds = performance.sounds.copy()
    sounds["end"] = sounds["start"] + np.clip(sounds["end"] - sounds["start"], _SHORTEST, _LONGEST)
    quiet_from = np.maximum.accumulate(sounds["end"])
    silences = np.column_stack([quiet_from[:-1], sounds["start"][1:]])
    silences = silences[silences[:, 1] - silences[:, 0] > _LONGEST_SILENCE]
    old = np.concatenate([[sounds["start"][0] - _LEAD_IN], silences.ravel(), [quiet_from[-1]]])
    stretches = np.diff(old)  # sound and silence in turn
    stretches[1::2] = _LONGEST_SILENCE
    new = np.append(0, np.cumsum(stretches))
    sounds["start"], sounds["end"] = np.interp([sounds["start"], sounds["end"]], old, new)
    bends = {channel: (np.interp(times, old, new), values) for channel, (times, values) in performance.bends.items()}
    return Performance(sounds, bends), (old, new)


def _evened(velocities: np.ndarray) -> np.ndarray:
    """A melody's velocities with half their spread, about a level that is neither faint nor harsh."""
    typical = np.median(velocities)
    return np.minimum(np.clip(typical, *_MELODY_VELOCITIES) + (velocities - typical) / 2, playing.FULL)
