"""One part's notes in musical time, and the single line on top of them."""

import numpy as np

from upmt_hf.formats.song import Song
from upmt_hf.music.melody.embellishment import Embellishments
from upmt_hf.music.time.grid import Grid

SAME_ONSET = 1 / 12  # quarter notes

# Times are quarter notes, and `index` is the place in `Song.notes`. Arrays are in order of start.
TIMED = np.dtype([("start", float), ("end", float), ("pitch", int), ("velocity", int), ("index", int)])


def timed_notes(song: Song, grid: Grid, indices: np.ndarray, embellished: Embellishments | None = None) -> np.ndarray:
    """Some of the song's notes as a `TIMED` array that is the same at any resolution and in any track order.

    With `embellished`, only the plain ones among them, each lasting as long as it does with its ornament.
    """
    indices = indices[embellished.is_plain[indices]] if embellished else indices
    chosen = song.notes.take(indices)
    if embellished:
        chosen["start"], chosen["end"] = embellished.starts[indices], embellished.ends[indices]
    notes = np.empty(len(chosen), TIMED)
    for field in ("start", "end"):
        notes[field] = grid.quarters(chosen[field]).round(7)
    notes["pitch"], notes["velocity"], notes["index"] = chosen["pitch"], chosen["velocity"], indices
    return in_order(notes)


def in_order(notes: np.ndarray) -> np.ndarray:
    """The notes by start, then pitch, end and velocity."""
    later, higher = np.diff(notes["start"]), np.diff(notes["pitch"])
    if ((later > 0) | ((later == 0) & (higher > 0))).all():
        return notes
    return notes.take(np.lexsort((notes["velocity"], notes["end"], notes["pitch"], notes["start"])))


def onset_groups(notes: np.ndarray) -> np.ndarray:
    """Number the onsets from 0. Notes that start within `SAME_ONSET` of an onset's first note share it."""
    starts, reach = notes["start"], SAME_ONSET + 1e-6
    opens = starts - np.append(-np.inf, starts[:-1]) > reach
    # Only in a slowly spread chord is a note close to the one before it, and yet far from the first.
    firsts = np.maximum.accumulate(np.where(opens, starts, -np.inf))
    first = -np.inf
    for note in np.flatnonzero(starts - firsts > reach).tolist():
        if starts[note] - first > reach:
            opens[note], first = True, starts[note]
    return np.cumsum(opens) - 1


def best_of_groups(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The position of the first highest score in each group. Groups are numbered in order from 0, with none empty."""
    firsts = np.flatnonzero(groups != np.append(-1, groups[:-1]))
    best = np.flatnonzero(scores == np.maximum.reduceat(scores, firsts)[groups])
    return best[np.searchsorted(best, firsts)]


def top_line(notes: np.ndarray) -> np.ndarray:
    """The highest note of each onset."""
    return notes.take(best_of_groups(onset_groups(notes), notes["pitch"]))
