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
    return notes.take(np.lexsort((notes["velocity"], notes["end"], notes["pitch"], notes["start"])))


def onset_groups(notes: np.ndarray) -> np.ndarray:
    """Number the onsets from 0. Notes that start within `SAME_ONSET` of an onset's first note share it."""
    groups, group, first = [], -1, -np.inf
    for start in notes["start"].tolist():
        if start - first > SAME_ONSET + 1e-6:
            group, first = group + 1, start
        groups.append(group)
    return np.array(groups, int)


def best_of_groups(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The position of the first highest score in each group."""
    order = np.lexsort((-scores, groups))
    return order[np.diff(groups[order], prepend=-1) > 0]


def top_line(notes: np.ndarray) -> np.ndarray:
    """The highest note of each onset."""
    return notes[best_of_groups(onset_groups(notes), notes["pitch"])]


def nearest(onsets: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each time, the position of the closest of the increasing onsets."""
    return np.searchsorted((onsets[1:] + onsets[:-1]) / 2, times)
