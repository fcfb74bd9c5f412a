"""The melody inside a part that also plays accompaniment, such as a solo piano."""

import numpy as np

from upmt_hf.music.melody import WEIGHTS
from upmt_hf.music.melody.continuity import line_graph
from upmt_hf.music.melody.texture import note_graph
from upmt_hf.music.melody.voice import best_of_groups, top_line
from upmt_hf.music.network import probabilities, score

_SINGLE_LINE = 0.9  # of the notes on top
_SMOOTH = 0.85  # of the top notes neither under a held note nor a wide leap away
_WIDE_LEAP = 10  # semitones
_OVERLAP = 0.3  # quarter notes; more than legato
_HELD_NOTES = 4  # back that may still cover a note
_LIKELY, _LIKELY_ACCOMPANIED = 0.4, 0.3  # chances; a missed note stays old in a new tune, which is the worse error
_LEAST_KEPT = 0.2  # of the onsets, so that a piece with no clear tune still gives its likeliest notes


def separate(notes: np.ndarray, *, accompanied: bool) -> np.ndarray:
    """The melody among one part's `TIMED` notes, one an onset.

    Args:
        notes: The part.
        accompanied: Whether other parts play too. Then less of this one is accompaniment, and chords that move
            smoothly are a melody on top of its harmony.
    """
    line = top_line(notes)
    covered = _covered(line)
    if np.count_nonzero(~covered) >= _SINGLE_LINE * len(notes):
        return line
    leaps = np.abs(np.diff(line["pitch"], prepend=line["pitch"][0])) >= _WIDE_LEAP
    if accompanied and np.mean(~covered & ~leaps) >= _SMOOTH:
        return line[~covered]
    texture = note_graph(notes)
    graph, items = line_graph(notes, texture, probabilities(score(WEIGHTS / "notes.npz", texture), texture.groups))
    chances = probabilities(score(WEIGHTS / "lines.npz", graph), graph.groups)
    melodic = np.bincount(graph.groups, chances)
    kept = melodic >= min(_LIKELY_ACCOMPANIED if accompanied else _LIKELY, np.quantile(melodic, 1 - _LEAST_KEPT))
    return notes.take(items[best_of_groups(graph.groups, chances)[kept]])


def _covered(line: np.ndarray) -> np.ndarray:
    """Which notes start under one of the last few while it is still held, and not just by a generous legato."""
    covered = np.zeros(len(line), bool)
    for back in range(1, _HELD_NOTES + 1):
        earlier, later = line[:-back], line[back:]
        drop = earlier["pitch"] - later["pitch"]
        is_legato = (drop < _WIDE_LEAP) & (later["end"] - earlier["end"] > _OVERLAP / 2)
        covered[back:] |= (drop > 0) & (earlier["end"] - later["start"] > _OVERLAP) & ~is_legato
    return covered
