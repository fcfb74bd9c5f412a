"""How much of each pitch class sounds when, and the steadiest labels that explain it."""

from typing import NamedTuple

import numpy as np


class Notes(NamedTuple):
    """Some notes in order of their starts, timed in quarter notes."""

    starts: np.ndarray
    ends: np.ndarray
    pitches: np.ndarray


NO_NOTES = Notes(np.zeros(0), np.zeros(0), np.zeros(0, int))
_BELOW, _ABOVE = np.roll(np.arange(12), 1), np.roll(np.arange(12), -1)


def sounding(
    starts: np.ndarray, ends: np.ndarray, pitches: np.ndarray, since: np.ndarray, until: np.ndarray
) -> np.ndarray:
    """How long the notes sound each pitch class within each span from `since` to `until`: (spans, 12)."""
    edges = np.stack([since, until])
    elapsed = np.zeros((12, *edges.shape))
    for pitch_class in range(12):
        chosen = pitches % 12 == pitch_class
        for times, sign in ((np.sort(starts[chosen]), 1), (np.sort(ends[chosen]), -1)):
            passed = np.searchsorted(times, edges)
            elapsed[pitch_class] += sign * (passed * edges - np.append(0, np.cumsum(times))[passed])
    return np.maximum(elapsed[:, 1] - elapsed[:, 0], 0).T.round(6)


def chroma(starts: np.ndarray, ends: np.ndarray, pitches: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Sounding time of each pitch class between neighbouring edges: (len(edges) - 1, 12)."""
    return sounding(starts, ends, pitches, edges[:-1], edges[1:])


def semitone_from(tones: np.ndarray) -> np.ndarray:
    """Which pitch classes lie a semitone from any of some tones. Both are (..., 12)."""
    return tones.take(_BELOW, axis=-1) | tones.take(_ABOVE, axis=-1)


def steadiest_path(scores: np.ndarray, change_cost: float | np.ndarray) -> np.ndarray:
    """The best label for each row of (frames, labels) scores when every change has a price (Viterbi).

    The price is one for all frames, or one for a change into each.
    """
    costs = np.broadcast_to(change_cost, len(scores)).tolist()
    totals = scores.astype(float)
    for frame in range(1, len(totals)):
        totals[frame] += np.maximum(totals[frame - 1], totals[frame - 1].max() - costs[frame])
    path, best = totals.argmax(axis=1), totals.max(axis=1)
    for frame in range(len(totals) - 2, -1, -1):
        if totals[frame, path[frame + 1]] >= best[frame] - costs[frame + 1]:
            path[frame] = path[frame + 1]
    return path
