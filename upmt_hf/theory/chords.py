"""Chords. A chord is coded as 12 * quality + root."""

import numpy as np

NO_CHORD = -1
ROOTS = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
QUALITIES = {
    "maj": (0, 4, 7),
    "min": (0, 3, 7),
    "dim": (0, 3, 6),
    "aug": (0, 4, 8),
    "sus4": (0, 5, 7),
    "7": (0, 4, 7, 10),
    "maj7": (0, 4, 7, 11),
    "min7": (0, 3, 7, 10),
}
CHORD_NAMES = [f"{root}:{quality}" for quality in QUALITIES for root in ROOTS]
CHORD_TONES = np.array([np.isin((np.arange(12) - root) % 12, t) for t in QUALITIES.values() for root in range(12)])


def chord_tones(chords: np.ndarray) -> np.ndarray:
    """Which pitch classes each chord holds, none for `NO_CHORD`: (chords, 12)."""
    return CHORD_TONES[chords] & (chords != NO_CHORD)[:, None]
