"""Each note of a polyphonic part described by its surroundings, for a first guess at its melody."""

import numpy as np

from upmt_hf.music.melody.voice import SAME_ONSET, best_of_groups, onset_groups
from upmt_hf.music.network import Graph

_REACH = 14  # notes before and after that a note is compared with
_BANDS = np.array([-13, -6, -1, 0, 5, 12, 127])  # edges in semitones from a note
_FIGURES = np.array([0.5, 1, 2, 4, 8])  # quarter notes after which an accompaniment may repeat itself
_SAME_TIME = 0.11  # quarter notes

Columns = list[np.ndarray]


def note_graph(notes: np.ndarray) -> Graph:
    """The graph of `TIMED` notes, grouped by onset. Velocity is left to `continuity`."""
    groups = onset_groups(notes)
    start, pitch = notes["start"], notes["pitch"]
    length = np.clip(notes["end"] - start, 0.02, 8)
    tops = best_of_groups(groups, pitch)
    own = np.arange(len(notes))

    columns = [(pitch - centre) / 12 for centre in (66, np.median(pitch[tops]), np.quantile(pitch, 0.9))]
    columns += [np.log(length), np.log(length / np.median(length[tops])), np.minimum(length, 1)]
    columns += [np.cos(2 * np.pi * start * division) for division in (0.5, 1, 2, 4)]
    columns += [np.cos(8 * np.pi * length), np.full(len(notes), np.log(len(notes) / len(tops)))]
    nearby, voice = _neighbours(start, length.astype(np.float32), pitch, groups)
    columns += nearby + _register(start, pitch)

    columns += list(((echoes(notes, _FIGURES) >= 0).astype(int) + (echoes(notes, -_FIGURES) >= 0)) / 2)
    by_pitch = np.argsort(pitch, kind="stable")
    unison = beside(by_pitch, np.argsort(by_pitch), 1)
    unison = np.where(pitch[unison] == pitch[:, None], unison, own[:, None])
    columns += list(np.log(np.abs(start[unison] - start[:, None]) + 0.1).T)

    adjacent = beside(own, own, 1)
    links = [adjacent, voice, beside(tops, groups, 1), unison, np.take_along_axis(voice, voice, axis=0), voice]
    return Graph(np.array(columns, np.float32).T, np.array(links), groups)


def beside(sequence: np.ndarray, places: np.ndarray, step: int) -> np.ndarray:
    """The entries `step` before and after each place: (places, 2)."""
    return sequence.take(places[:, None] + [-step, step], mode="clip")


def _neighbours(
    start: np.ndarray, length: np.ndarray, pitch: np.ndarray, groups: np.ndarray
) -> tuple[Columns, np.ndarray]:
    """What sounds with, before and after each note, and the (notes, 2) likeliest neighbours in its own voice."""
    own = np.arange(len(start))
    reach = own + np.r_[-_REACH:0, 1 : _REACH + 1][:, None]
    near = reach.clip(0, len(start) - 1)
    # Each of these is (2 * _REACH, notes): a neighbour as seen from the note.
    rise, lag = (pitch[near] - pitch).astype(np.float32), (start[near] - start).astype(np.float32)
    order = np.where(reach == near, groups[near] - groups, np.nan)
    before, chord, after = order < 0, order == 0, order > 0
    gap = np.where(after, lag - length, -lag - length[near])
    distance, unlike = np.abs(rise), np.abs(np.log(length[near] / length))

    columns = []
    for relation in (chord, before & (gap < -SAME_ONSET), after & (gap < -SAME_ONSET)):
        for side in (relation & (rise > 0), relation & (rise < 0)):
            columns += [np.log1p(side.sum(axis=0)), np.where(side, distance, 24).min(axis=0) / 12]
        columns += [(relation & (rise == size)).any(axis=0) for size in (0, 12, -12)]
    columns += [(chord & (rise == -size)).any(axis=0) for size in (3, 4, 5, 7, 8, 9)]
    columns += [np.where(chord, unlike, 1).min(axis=0), np.where(chord, np.abs(lag), 0.1).min(axis=0) * 10]

    # A voice stays close in pitch, and its notes are neither far apart nor overlapping.
    strain = distance / 4 + np.abs(lag) / 2 + np.maximum(gap, 0) / 2 + np.clip(-2 * gap, 0, 1.5)
    voice = []
    for side in (before, after):
        best = np.where(side, strain, np.inf).argmin(axis=0), own
        found = side[best]
        voice.append(np.where(found, near[best], own))
        columns += [found * np.tanh(x) for x in (rise[best] / 6, gap[best], gap[best] * 8, lag[best], unlike[best])]
        columns += [found & (distance[best] <= size) for size in (0, 2)]
        columns.append(np.log(np.where(side, np.abs(lag), 4).min(axis=0) + 0.05))
        columns += [np.where(side & (np.abs(lag) < span), rise, -12).max(axis=0) / 12 for span in (1.1, 4.1)]
    return columns, np.column_stack(voice)


def _register(start: np.ndarray, pitch: np.ndarray) -> Columns:
    """How busy each band of pitches around a note is: in the nearest bars, in the phrase and in the whole part."""
    row = np.unique(start // 2, return_inverse=True)[1]
    rows = row[-1] + 1
    counts = np.zeros((rows + 1, 128), np.int32)
    np.add.at(counts, (row + 1, pitch), 1)
    up_to = counts.cumsum(axis=0, dtype=np.int32).cumsum(axis=1, dtype=np.int32)
    edges = (pitch + _BANDS[:, None]).clip(0, 127)
    columns = []
    for span in (2, 8, rows):
        first, last = np.maximum(row - span, 0), np.minimum(row + span + 1, rows)
        columns += list(np.sqrt(np.diff(up_to[last, edges] - up_to[first, edges], axis=0) / (last - first)))
    return columns


def echoes(notes: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """The note of the same pitch so many quarter notes after each note, or -1: (lags, notes)."""
    keys = notes["pitch"] * 1e8 + notes["start"]
    order = np.argsort(notes["pitch"], kind="stable")
    wanted = keys[order] + lags[:, None]
    near = order.take(np.searchsorted(keys[order], wanted - _SAME_TIME), mode="clip")
    found = np.empty_like(near)
    found[:, order] = np.where(np.abs(keys[near] - wanted) < _SAME_TIME, near, -1)
    return found
