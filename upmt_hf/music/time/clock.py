"""The map between a file's ticks and musical time."""

from dataclasses import dataclass

import numpy as np

from upmt_hf.formats.song import Song
from upmt_hf.theory.metre import STEPS

_FAR = 100_000.0  # quarter notes, more than any song has
_FINEST = STEPS * 2**16  # parts of a quarter note; rounding to them makes every resolution give the same numbers


@dataclass(frozen=True, eq=False)
class Clock:
    """A piecewise linear map between ticks and quarter notes.

    Attributes:
        knot_ticks: Increasing ticks.
        knot_quarters: The musical time at each of them.
    """

    knot_ticks: np.ndarray
    knot_quarters: np.ndarray

    def quarters(self, ticks: np.ndarray) -> np.ndarray:
        """Musical time of the ticks."""
        return np.rint(np.interp(ticks, self.knot_ticks, self.knot_quarters) * _FINEST) / _FINEST

    def steps(self, ticks: np.ndarray) -> np.ndarray:
        """The nearest steps to the ticks."""
        return np.rint(self.quarters(ticks) * STEPS).astype(int)

    def ticks(self, quarters: np.ndarray) -> np.ndarray:
        """The nearest ticks to musical times."""
        return np.rint(np.interp(quarters, self.knot_quarters, self.knot_ticks)).astype(int)

    def between(self, first: float, last: float) -> "Clock":
        """The stretch between two musical times, counted from the first."""
        inside = self.knot_quarters[(self.knot_quarters > first) & (self.knot_quarters < last)]
        quarters = np.concatenate([[first], inside, [last]])
        return Clock(np.interp(quarters, self.knot_quarters, self.knot_ticks), quarters - first)


def clock_through(ticks: np.ndarray, quarters: np.ndarray) -> Clock:
    """The clock through two or more points, which keeps its first and last pace far beyond them."""
    paces = np.diff(ticks) / np.diff(quarters)
    return Clock(
        np.concatenate([[ticks[0] - _FAR * paces[0]], ticks, [ticks[-1] + _FAR * paces[-1]]]),
        np.concatenate([[quarters[0] - _FAR], quarters, [quarters[-1] + _FAR]]),
    )


def written_clock(song: Song) -> Clock:
    """The beat that the file states: by its resolution, or in SMPTE time by its tempo events."""
    if song.file.division > 0:
        return clock_through(np.array([0, song.file.division]), np.array([0, 1]))
    starts, tempos = song.tempos.T
    ticks = np.append(starts, starts[-1] + 1)
    return clock_through(ticks, np.append(0, np.cumsum(song.seconds(np.diff(ticks)) * 1e6 / tempos)))
