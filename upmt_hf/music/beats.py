"""The beat grid: from a file's ticks to quarter notes, steps and bars."""

from dataclasses import dataclass

import numpy as np

from upmt_hf.errors import SongError
from upmt_hf.music import smf
from upmt_hf.music.lead import STEPS, Bars
from upmt_hf.music.song import Song

MAX_BARS = 10_000


@dataclass(frozen=True, eq=False)
class Grid:
    """A piecewise linear map between ticks and quarter notes that spans the song.

    Attributes:
        knot_ticks: Increasing ticks.
        knot_quarters: The musical time at each of them, never negative.
        bars: The bar lines, in steps.
        estimated: Whether the beat comes from the notes rather than from the file.
    """

    knot_ticks: np.ndarray
    knot_quarters: np.ndarray
    bars: Bars
    estimated: bool = False

    def quarters(self, ticks: np.ndarray) -> np.ndarray:
        """Musical time of the ticks."""
        return np.interp(ticks, self.knot_ticks, self.knot_quarters)

    def ticks(self, quarters: np.ndarray) -> np.ndarray:
        """The nearest ticks to musical times."""
        return np.rint(np.interp(quarters, self.knot_quarters, self.knot_ticks)).astype(int)


def find_grid(song: Song, metre: tuple[int, int] | None = None) -> Grid:
    """The song's beat and bars. `metre` replaces the file's time signatures."""
    division = song.file.division if song.file.division > 0 else 0.5 / song.seconds(np.array(1))
    end = song.notes["end"].max() + 16 * division
    written = {t: (d[0], 2 ** d[1]) for t, d in song.metas(smf.METRE) if len(d) > 1 and d[0] and d[1] <= 5}
    changes = {0: metre} if metre else {0: (4, 4)} | written
    steps = {round(tick / division * STEPS): value for tick, value in changes.items()}
    return Grid(np.array([0, end]), np.array([0, end / division]), _bars(song, steps, round(end / division * STEPS)))


def _bars(song: Song, changes: dict[int, tuple[int, int]], end: int) -> Bars:
    starts: list[int] = []
    metres: list[tuple[int, int]] = []
    for (start, (count, unit)), stop in zip(changes.items(), [*list(changes)[1:], end], strict=True):
        lines = range(start, min(stop, end), max(4 * STEPS * count // unit, 1))
        if len(starts) + len(lines) > MAX_BARS:
            raise SongError(f"{song.name}: the song is longer than the limit of {MAX_BARS:,} bars")
        starts += lines
        metres += [(count, unit)] * len(lines)
    return Bars(np.array(starts), np.array(metres))


def snap(quarters: np.ndarray) -> np.ndarray:
    """Melody onsets as strictly increasing steps. Each beat takes the plainest division that explains its notes."""
    exact = quarters * STEPS
    beat = np.unique(np.floor(quarters + 1 / STEPS), return_inverse=True)[1]
    options, costs = [], []
    for unit, oddness in ((3, 0.0), (4, 0.9), (2, 1.6), (1, 2.4)):
        steps = np.rint(exact / unit).astype(int) * unit
        collides = np.append(False, np.diff(steps) == 0)
        options.append(steps)
        costs.append(np.bincount(beat, (steps - exact) ** 2 + 4 * collides) + oddness)
    steps = np.choose(np.argmin(costs, axis=0)[beat], options)
    order = np.arange(len(steps))
    return np.maximum.accumulate(steps - order) + order
