"""A singer slides into a note from below, which a pitch tracker takes for two notes."""

import numpy as np

from upmt_hf.formats.recording.spectrum import FRAME_SECONDS

_TOUCHING = 0.03  # seconds between two notes of one syllable, at most
_SCOOP_SECONDS, _SCOOP_SEMITONES = 0.15, 3.5
_STRUCK = 0.7  # probability of an onset after a scoop; with more, the scoop is a quick note of its own
_ONSET_FRAMES = np.arange(-2, 4)  # around a note's start


def without_slides(notes: np.ndarray, onset: np.ndarray) -> np.ndarray:
    """Rows of (start, end, pitch) with each slide joined to its note, given each frame's probability of an onset."""
    frames = (notes[:, :1] / FRAME_SECONDS).astype(int) + _ONSET_FRAMES
    joined: list[list[float]] = []
    for (start, end, pitch), struck in zip(notes, onset.take(frames, mode="clip").max(axis=1), strict=True):
        if joined and start - joined[-1][1] < _TOUCHING:
            since, _, earlier = joined[-1]
            if start - since < _SCOOP_SECONDS and 0 < pitch - earlier < _SCOOP_SEMITONES and struck < _STRUCK:
                joined[-1] = [since, end, pitch]
                continue
        joined.append([start, end, pitch])
    return np.array(joined).reshape(-1, 3)
