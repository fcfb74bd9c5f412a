"""Where each note is written to start and end: the plainest rhythm that is true to the one played."""

from itertools import groupby

import numpy as np

from upmt_hf.music.lead import Bars, Lead
from upmt_hf.theory.indexing import strictly_increasing
from upmt_hf.theory.metre import STEPS

# Written time is counted in MusicXML's divisions.
QUARTER = 48
WHOLE, HALF, EIGHTH, SIXTEENTH = 4 * QUARTER, 2 * QUARTER, QUARTER // 2, QUARTER // 4
STEP = QUARTER // STEPS

# The ways to divide a beat, each with its price: the squared steps by which notes may move so that it is not needed.
_DIVISIONS = {SIXTEENTH: 0.0, QUARTER // 3: 0.5, QUARTER // 6: 4.5, QUARTER // 8: 4.5, QUARTER // 16: 30.0}


def bar_lines(bars: Bars) -> np.ndarray:
    """The start of each bar and the end of the last, in divisions. No bar is shorter than a sixteenth."""
    count, unit = bars.metres[-1]
    exact = np.append(bars.starts * STEP, bars.starts[-1] * STEP + WHOLE * count // unit)
    return strictly_increasing(np.rint(exact / SIXTEENTH).astype(int)) * SIXTEENTH


def cell_length(unit: int) -> int:
    """The stretch that is divided in one way, in a metre with this denominator."""
    return QUARTER if unit <= 4 else EIGHTH


def written_times(lead: Lead) -> tuple[np.ndarray, np.ndarray]:
    """The start and end of each note in divisions. Notes do not overlap, and no rest is shorter than an eighth."""
    lines = bar_lines(lead.bars)
    cells = [
        np.arange(start, end, cell_length(unit))
        for start, end, unit in zip(lines[:-1], lines[1:], lead.bars.metres[:, 1], strict=True)
    ]
    edges = np.concatenate([*cells, lines[-1:]])
    starts, divisions = _starts(np.clip(lead.onsets * STEP, edges[0], edges[-1] - 1), edges)
    return starts, _ends(starts, (lead.onsets + lead.durations) * STEP, edges, divisions)


def _starts(played: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The written onsets, and the division that each cell between two edges took."""
    cells = np.searchsorted(edges, played, side="right") - 1
    divisions = np.full(len(edges), SIXTEENTH)
    starts: list[int] = []
    for cell, members in groupby(range(len(played)), key=cells.__getitem__):
        notes = list(members)
        start, length = edges[cell], edges[cell + 1] - edges[cell]
        following = played[notes[-1] + 1] if notes[-1] + 1 < len(played) else start + length
        may_spill = following >= start + length + SIXTEENTH  # onto the next cell's first place, which is free
        first_taken = bool(starts) and starts[-1] == start
        divisions[cell], places = _divide(played[notes] - start, length, first_taken, may_spill)
        starts += (start + places).tolist()
    return np.array(starts), divisions


def _divide(times: np.ndarray, length: int, first_taken: bool, may_spill: bool) -> tuple[int, np.ndarray]:
    """The cheapest division of one cell that gives each note a place of its own, and those places."""
    if not first_taken and not (times % SIXTEENTH).any() and np.diff(times).all():
        return SIXTEENTH, times
    options = []
    for division, price in _DIVISIONS.items():
        last = length // division - (not may_spill)
        if length % division == 0 and len(times) <= last + 1 - first_taken:
            slots = strictly_increasing(np.maximum(np.rint(times / division).astype(int), first_taken))
            slots = np.minimum(slots, np.arange(last + 1 - len(times), last + 1))
            options.append((price + (((slots * division - times) / STEP) ** 2).sum(), division, slots * division))
    _, division, places = min(options, key=lambda option: option[0])
    return division, places


def _ends(starts: np.ndarray, played: np.ndarray, edges: np.ndarray, divisions: np.ndarray) -> np.ndarray:
    """Releases are loose in performance, so a note lasts to the next eighth, beat or note."""
    following = np.append(starts[1:], edges[-1])
    released = np.clip(played - STEP, starts + 1, edges[-1])
    cell = np.searchsorted(edges, released) - 1
    ends = np.minimum(edges[cell] - (edges[cell] - released) // EIGHTH * EIGHTH, edges[cell + 1])
    long_before_a_rest = (ends - starts > QUARTER + EIGHTH) & (following - ends >= QUARTER)
    ends = np.where(long_before_a_rest | (divisions[cell] != SIXTEENTH), edges[cell + 1], ends)
    return np.where((following - starts <= QUARTER) | (following - ends < EIGHTH), following, ends)
