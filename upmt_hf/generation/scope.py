"""What a transfer may touch: the key, the melody's range, and which of its notes."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from upmt_hf.errors import OptionError
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.harmony.fit import HELD, Fit
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.repeats import find_repeats
from upmt_hf.options import Options
from upmt_hf.theory.keys import key_shift, pitch_name, playable

RANGE_MARGIN = 2  # semitones past the original part's lowest and highest notes
NARROWEST_COMPASS = 12  # semitones, so that a tune of few notes leaves room for another


def song_shift(lead: Lead, favorite: Lead, options: Options) -> int:
    """Semitones by which the whole song moves once its melody is rewritten."""
    return int(key_shift(lead.key, favorite.key)) if options.key else options.transpose


class Scope:
    """The input as the options leave it to the planner and the composer. Pitches are those before the song moves.

    Attributes:
        song: The input.
        options: How to transfer.
        free: Which melody notes may change.
        lead: The melody, its free notes moved by octaves into a singer's range.
        compass: The pitches that new notes may have.
        heights: For each note, the pitch that its part of a new line should lie around.
    """

    def __init__(self, song: Analysis, favorite: Lead, options: Options) -> None:
        self.song, self.options, self.lead = song, options, song.lead
        self.free = _in_bars(song, options)
        self.heights = song.lead.pitches
        shift = song_shift(song.lead, favorite, options)
        if options.range:
            self.compass = _pitches(options.range[0] - shift, options.range[1] - shift)
            octaves = 12 * round((np.mean(self.compass) - np.median(song.lead.pitches)) / 12)
            self.lead = replace(song.lead, pitches=playable(song.lead.pitches + octaves * self.free))
            self.heights = self.lead.pitches.clip(self.compass[0], self.compass[-1])
        elif options.key:
            self.compass = _around(favorite.pitches - shift)
            self.heights = _in_register(song.lead.pitches, favorite.pitches - shift)
        else:
            self.compass = _around(song.lead.pitches)

    @cached_property
    def fit(self) -> Fit:
        """How pitches sit with the accompaniment."""
        return Fit(self.song)

    @cached_property
    def unreachable(self) -> np.ndarray:
        """The notes that have to change because a singer cannot reach them."""
        outside = (self.lead.pitches < self.compass.start) | (self.lead.pitches >= self.compass.stop)
        return outside & bool(self.options.range)

    @cached_property
    def twins(self) -> np.ndarray:
        """For each note, the earliest note that it repeats."""
        return find_repeats(self.song.lead)

    @cached_property
    def climax(self) -> np.ndarray:
        """Marks the highest of the held notes, where it first comes."""
        held = self.lead.pitches * (self.lead.durations >= HELD)
        return (np.arange(len(held)) == held.argmax()) & (held > 0)

    def syllables(self, notes: range) -> int:
        """How many syllables some notes carry."""
        return sum(map(bool, self.song.words[notes.start : notes.stop]))

    def notices(self) -> list[str]:
        """The transposition that would suit a singer's range best, and a warning if kept bars leave it."""
        if not (sung := self.options.range):
            return []
        name = "{}-{}".format(*map(pitch_name, sung))
        shifts = np.array(sorted(range(-6, 6), key=abs))
        moved = self.song.lead.pitches + (shifts[:, None] + 12 * np.arange(-4, 5))[..., None]
        outside = np.maximum(np.abs(moved - np.mean(sung)) - np.ptp(sung) / 2, 0)
        best = int(shifts[outside.sum(axis=2).min(axis=1).argmin()])
        notices = [
            f"For the range {name}, this song fits best with transpose {best:+d}."
            if best
            else f"This song's own key fits the range {name} best."
        ]
        if (self.unreachable & ~self.free).any():
            notices.append(f"Some notes outside the chosen bars lie outside {name}; they were kept.")
        return notices


def _in_bars(song: Analysis, options: Options) -> np.ndarray:
    bars = song.lead.bar_numbers
    inside = np.full(len(bars), not options.bars)
    for first, last in options.bars:
        chosen = (bars >= first) & (bars <= last)
        if not chosen.any():
            extent = f"it runs from bar {bars[0]} to {bars[-1]}"
            raise OptionError(f"{song.song.name}: bars {first}-{last} hold no melody: {extent}")
        inside |= chosen
    return inside


def _around(pitches: np.ndarray) -> range:
    margin = max(RANGE_MARGIN, (NARROWEST_COMPASS - np.ptp(pitches) + 1) // 2)
    return _pitches(pitches.min() - margin, pitches.max() + margin)


def _pitches(lowest: int, highest: int) -> range:
    return range(int(np.clip(lowest, 0, 127 - NARROWEST_COMPASS)), int(np.clip(highest, NARROWEST_COMPASS, 127)) + 1)


def _in_register(pitches: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each pitch as the one that lies as high among the other melody's."""
    ordered = np.sort(pitches)
    ranks = (np.searchsorted(ordered, pitches) + np.searchsorted(ordered, pitches, side="right")) / 2
    return np.quantile(other, ranks / len(pitches))
