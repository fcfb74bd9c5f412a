"""A Lead: the melody on a beat grid, with its key and chords. Everything musical works on this."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

STEPS = 12  # grid steps in a quarter note, which holds both sixteenths and triplets
NOTE_FIELDS = ("onsets", "durations", "pitches", "velocities", "tempos", "chords", "keys")


@dataclass(frozen=True, eq=False)
class Bars:
    """Bar lines.

    Attributes:
        starts: The step at which each bar starts. The first is not after any note.
        metres: Each bar's (numerator, denominator).
        first: The number of the first bar: 0 for a pickup, otherwise 1.
    """

    starts: np.ndarray
    metres: np.ndarray
    first: int = 1

    def index(self, steps: np.ndarray) -> np.ndarray:
        """Which bar holds each step."""
        return np.maximum(np.searchsorted(self.starts, steps, side="right") - 1, 0)

    def number(self, steps: np.ndarray) -> np.ndarray:
        """The bar of each step, numbered as in a score."""
        return self.index(steps) + self.first

    def accent(self, steps: np.ndarray) -> np.ndarray:
        """Metrical weight: 1 on a downbeat, 0.75 mid-bar, 0.5 on a beat, 0.25 on an eighth, else 0."""
        bar = self.index(steps)
        position = steps - self.starts[bar]
        count, unit = self.metres[bar].T
        compound = (count % 3 == 0) & (count > 3)
        beat = np.maximum(4 * STEPS // unit * np.where(compound, 3, 1), 1)
        beats = np.where(compound, count // 3, count)
        middle = (beats % 2 == 0) & (position == beat * beats // 2)
        levels = [position == 0, middle, position % beat == 0, position % (STEPS // 2) == 0]
        return np.select(levels, [1.0, 0.75, 0.5, 0.25], 0.0)


@dataclass(frozen=True, eq=False)
class Lead:
    """One entry a melody note, in time order.

    Attributes:
        onsets: In steps, strictly increasing.
        durations: In steps, at least 1.
        pitches: MIDI note numbers.
        velocities: MIDI velocities.
        tempos: Quarter notes a minute.
        chords: The accompaniment's chord under the note (see `chords`).
        keys: The key in force (see `key`).
        bars: The bar lines.
    """

    onsets: np.ndarray
    durations: np.ndarray
    pitches: np.ndarray
    velocities: np.ndarray
    tempos: np.ndarray
    chords: np.ndarray
    keys: np.ndarray
    bars: Bars

    def __len__(self) -> int:
        return len(self.pitches)

    def __getitem__(self, notes: slice | np.ndarray) -> Self:
        return replace(self, **{field: getattr(self, field)[notes] for field in NOTE_FIELDS})

    @cached_property
    def key(self) -> int:
        """The key of most notes."""
        return int(np.bincount(self.keys).argmax())

    @cached_property
    def gaps(self) -> np.ndarray:
        """Steps from each onset to the next; for the last note, its duration."""
        return np.append(np.diff(self.onsets), self.durations[-1])

    @cached_property
    def accents(self) -> np.ndarray:
        """The metrical weight of each onset."""
        return self.bars.accent(self.onsets)

    @cached_property
    def bar_numbers(self) -> np.ndarray:
        """The bar of each onset, numbered as in a score."""
        return self.bars.number(self.onsets)

    def sounding_at(self, steps: np.ndarray) -> np.ndarray:
        """The note last struck at each step; the first note for steps before it."""
        return np.maximum(np.searchsorted(self.onsets, steps, side="right") - 1, 0)

    def transposed(self, semitones: int | np.ndarray) -> Self:
        """The same tune, chords and keys moved by one amount, or by one for each note."""
        return replace(
            self,
            pitches=self.pitches + semitones,
            chords=np.where(self.chords < 0, self.chords, _rotate(self.chords, semitones)),
            keys=_rotate(self.keys, semitones),
        )


def _rotate(codes: np.ndarray, semitones: int | np.ndarray) -> np.ndarray:
    """Chords and keys are both coded as 12 * kind + root."""
    return codes // 12 * 12 + (codes + semitones) % 12
