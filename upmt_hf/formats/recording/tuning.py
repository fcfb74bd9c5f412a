"""From pitches as they were sung, out of tune and drifting, to the notes that were meant."""

import numpy as np

_TONICS = np.arange(0, 12, 0.1)  # where the singer's major scale may start, in semitones above C
# Rough shares of a tune's notes on each semitone above that tonic. A minor tune has its relative major's.
_SHARES = np.array([19, 0.4, 16, 0.6, 19, 7, 0.8, 16, 1.0, 13, 0.8, 7]) / 100
_MISS = 0.24  # semitones by which a singer usually misses a note
_WILD = 0.003  # likelihood of a pitch that is no note at all
_NEW_KEY = -9.0  # log chance of a jump to any other tonic


def meant(pitches: np.ndarray, drift: float) -> np.ndarray:
    """The MIDI note behind each of a tune's fractional pitches.

    The tonic is followed from note to note (Viterbi), and each pitch becomes the likeliest degree above it.

    Args:
        pitches: In the order sung.
        drift: Semitones by which the tonic usually moves from one note to the next.
    """
    misses = _around(pitches[:, None, None] - _TONICS[:, None] - np.arange(12))  # (notes, tonics, degrees)
    likelihoods = _SHARES * np.exp(-0.5 * (misses / _MISS) ** 2)
    evidence = np.log(likelihoods.sum(axis=2) + _WILD)
    moves = np.maximum(-0.5 * (_around(_TONICS[:, None] - _TONICS) / drift) ** 2, _NEW_KEY)

    totals = evidence.copy()
    for note in range(1, len(pitches)):
        totals[note] += (totals[note - 1] + moves).max(axis=1)
    path = totals.argmax(axis=1)
    for note in range(len(pitches) - 2, -1, -1):
        path[note] = np.argmax(totals[note] + moves[path[note + 1]])

    notes = np.arange(len(pitches))
    in_tune = pitches - misses[notes, path, likelihoods[notes, path].argmax(axis=1)]
    offsets = np.unwrap(_TONICS[path] % 1, period=1)
    return np.rint(in_tune - offsets + np.rint(np.median(offsets))).astype(int)


def _around(semitones: np.ndarray) -> np.ndarray:
    """Intervals folded into -6 to 6."""
    return (semitones + 6) % 12 - 6
