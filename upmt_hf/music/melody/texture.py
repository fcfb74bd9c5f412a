"""Each note of a polyphonic part described by its surroundings, as the graph that `separation` scores."""

import numpy as np

from upmt_hf.music.melody.voice import SAME_ONSET, best_of_groups, onset_groups
from upmt_hf.music.network import Graph

_REACH = 20  # notes before and after that a note is compared with
_BANDS = np.array([-13, -6, -1, 0, 5, 12, 127])  # edges in semitones from a note
_SECTION = 24  # quarter notes; a shorter repeat is a figure of the accompaniment

Columns = list[np.ndarray]


def note_graph(notes: np.ndarray) -> Graph:
    """The graph of `TIMED` notes, grouped by onset. Velocity is left out: many files have only one."""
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

    # A melody comes back note for note, where its accompaniment is varied or goes round in short figures.
    echoes = [_echoes(start, pitch, lag) for lag in (*_section_lags(start[tops], pitch[tops]), 0.5, 1, 2, 4, 8, 16)]
    columns += [(echo != own[:, None]).mean(axis=1) for echo in echoes]
    by_pitch = np.argsort(pitch, kind="stable")
    unison = _beside(by_pitch, np.argsort(by_pitch), 1)
    unison = np.where(pitch[unison] == pitch[:, None], unison, own[:, None])
    columns += list(np.log(np.abs(start[unison] - start[:, None]) + 0.1).T)

    voices = [voice]  # 1, 2, 4 and 8 notes away
    for _ in range(3):
        voices.append(np.take_along_axis(voices[-1], voices[-1], axis=0))
    adjacent = _beside(own, own, 1)
    links = [adjacent, voice, _beside(tops, groups, 1), unison, voices[1], echoes[0], voices[2]]
    links += [_beside(tops, groups, 6), adjacent, echoes[1], voices[3], voice, adjacent]
    return Graph(np.array(columns, np.float32).T, np.array(links), groups)


def _beside(sequence: np.ndarray, places: np.ndarray, step: int) -> np.ndarray:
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


def _section_lags(start: np.ndarray, pitch: np.ndarray) -> list[float]:
    """The two distances, in quarter notes, at which most of a line's three-note patterns come again."""
    patterns = (pitch * 128 + np.roll(pitch, 1)) * 128 + np.roll(pitch, 2)
    order = np.argsort(patterns, kind="stable")
    patterns, start = patterns[order], start[order]
    lags = np.concatenate([(start[k:] - start[:-k])[patterns[k:] == patterns[:-k]] for k in range(1, 5)])
    lags = np.rint(lags[(lags > _SECTION) & (np.abs(lags - np.rint(lags)) < 0.1)])
    values, votes = np.unique(np.append(lags, [32, 64]), return_counts=True)
    return values[np.argsort(-votes, kind="stable")[:2]].tolist()


def _echoes(start: np.ndarray, pitch: np.ndarray, lag: float) -> np.ndarray:
    """The notes of the same pitch `lag` quarter notes before and after each note, or else itself: (notes, 2)."""
    keys = pitch * 1e8 + start
    order = np.argsort(pitch, kind="stable")
    wanted = keys[:, None] + [-lag, lag]
    found = order.take(np.searchsorted(keys[order], wanted - 0.11), mode="clip")
    return np.where(np.abs(keys[found] - wanted) < 0.11, found, np.arange(len(keys))[:, None])
