"""The melody inside a part that also plays accompaniment, such as a solo piano."""

import numpy as np

from upmt_hf.music.line import SAME_ONSET, best_of_groups, onset_groups, top_line
from upmt_hf.music.network import Graph, probabilities, score

_REACH = 20  # notes before and after that a note is compared with
_PLAIN = 0.9  # a part is one line already when this share of its notes are on top
_LEAST_KEPT = 0.2  # of the onsets, so that a piece with no clear tune still gives its likeliest notes
_KEEP_ABOVE = 0.5


def separate(notes: np.ndarray) -> np.ndarray:
    """The melody among one part's `TIMED` notes, one an onset."""
    line = top_line(notes)
    covered = (line["pitch"][1:] < line["pitch"][:-1]) & (line["end"][:-1] - line["start"][1:] > 0.3)
    if len(line) - covered.sum() >= _PLAIN * len(notes):
        return line
    graph = note_graph(notes)
    chances = probabilities(score("notes", graph), graph.groups)
    melodic = np.bincount(graph.groups, chances)
    kept = melodic >= min(_KEEP_ABOVE, np.quantile(melodic, 1 - _LEAST_KEPT))
    return notes[best_of_groups(graph.groups, chances)[kept]]


def note_graph(notes: np.ndarray) -> Graph:
    """Describe each note among its neighbours. Velocity is left out: many files have only one."""
    groups = onset_groups(notes)
    start, pitch = notes["start"], notes["pitch"]
    length = np.clip(notes["end"] - start, 0.02, 8)
    own = np.arange(len(notes))
    reach = own + np.r_[-_REACH:0, 1 : _REACH + 1][:, None]
    near = reach.clip(0, len(notes) - 1)

    # Each of these is (2 * _REACH, notes): a neighbour as seen from the note.
    rise, lag = (pitch[near] - pitch).astype(np.float32), (start[near] - start).astype(np.float32)
    own_length = length.astype(np.float32)
    their_length, distance = own_length[near], np.abs(rise)
    order = np.where(reach == near, groups[near] - groups, np.nan)
    before, chord, after = order < 0, order == 0, order > 0
    held = before & (lag + their_length > SAME_ONSET)
    during = after & (lag < own_length - SAME_ONSET)
    gap = np.where(after, lag - own_length, -lag - their_length)
    unlike = np.abs(np.log(their_length / own_length))

    # The likeliest notes before and after in the same voice: close in pitch, and neither far off nor overlapping.
    strain = distance / 4 + np.abs(lag) / 2 + np.maximum(gap, 0) / 2 + np.minimum(np.maximum(-gap, 0) * 2, 1.5)
    tops = best_of_groups(groups, pitch)
    top_median = np.median(pitch[tops])
    columns = [(pitch - 66) / 12, (pitch - top_median) / 12, (pitch - np.quantile(pitch, 0.9)) / 12]
    columns += [np.log(length), np.log(length / np.median(length[tops])), np.minimum(length, 1)]
    columns += [np.cos(2 * np.pi * start * division) for division in (0.5, 1, 2, 4)]
    columns += [np.cos(8 * np.pi * length), np.full(len(notes), np.log(len(notes) / len(tops)))]
    for relation in (chord, held, during):
        for side in (relation & (rise > 0), relation & (rise < 0)):
            columns += [np.log1p(side.sum(axis=0)), np.where(side, distance, 24).min(axis=0) / 12]
        columns += [(relation & (rise == size)).any(axis=0) for size in (0, 12, -12)]
    columns += [np.where(chord, unlike, 1).min(axis=0), np.where(chord, np.abs(lag), 0.1).min(axis=0) * 10]
    voice = []
    for side in (before, after):
        best = np.where(side, strain, 99).argmin(axis=0), own
        found = side[best]
        voice.append(np.where(found, near[best], own))
        columns += [found * np.tanh(x) for x in (rise[best] / 6, gap[best], gap[best] * 8, lag[best], unlike[best])]
        columns += [found & (distance[best] <= size) for size in (0, 2)]
        columns.append(np.log(np.where(side, np.abs(lag), 4).min(axis=0) + 0.05))
        columns += [np.where(side & (np.abs(lag) < span), rise, -12).max(axis=0) / 12 for span in (1.1, 4.1)]

    def beside(step: int) -> np.ndarray:
        return (own[:, None] + [-step, step]).clip(0, len(notes) - 1)

    def on_top(step: int) -> np.ndarray:
        return tops[(groups[:, None] + [-step, step]).clip(0, len(tops) - 1)]

    def in_voice(step: int) -> np.ndarray:
        reached = voice
        for _ in range(step - 1):
            reached = [voice[0][reached[0]], voice[1][reached[1]]]
        return np.column_stack(reached)

    links = [beside(1), in_voice(1), on_top(1), in_voice(2), on_top(3), in_voice(4), on_top(8), on_top(20)]
    links += [beside(1), in_voice(1)]
    return Graph(np.array(columns, np.float32).T, np.array(links), groups)
