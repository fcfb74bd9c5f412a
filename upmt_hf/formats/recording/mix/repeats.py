"""A chorus comes several times, and the band hides different notes each time: the repeats correct each other."""

import numpy as np

from upmt_hf.formats.recording.hearing import smoothed
from upmt_hf.formats.recording.mix.notes import Evidence
from upmt_hf.formats.recording.rhythm import Beat
from upmt_hf.formats.recording.spectrum import BINS_A_SEMITONE, FRAME_SECONDS

_SAMPLES = 4  # a beat
_LINE = 13  # beats that are compared around each beat
_NEAREST = 4  # beats to the nearest repeat
_MOST_REPEATS = 4
_UNLIKE, _ALIKE = 0.55, 0.8  # likeness at which a repeat starts to count, and counts in full


def with_repeats(evidence: Evidence, beat: Beat) -> Evidence:
    """The evidence of each beat, averaged with that of the beats where the same line comes again."""
    likeness = _likeness(evidence, beat)
    beats = np.arange(len(likeness))
    quarters = beat.quarters_at(np.arange(len(evidence.onset)) * FRAME_SECONDS)
    own = np.clip(quarters.astype(int), 0, beats[-1])
    pitch, onset, total = evidence.pitch.copy(), evidence.onset.copy(), np.ones(len(own), np.float32)
    taken = beats
    for _ in range(_MOST_REPEATS):
        likeness[np.abs(beats - taken[:, None]) < _NEAREST] = 0
        taken = likeness.argmax(axis=1)
        weights = np.interp(likeness[beats, taken], [_UNLIKE, _ALIKE], [0, 1]).astype(np.float32)[own]
        frames = _frames(quarters + (taken - beats)[own], beat, len(own))
        pitch += weights[:, None] * evidence.pitch[frames]
        onset += weights * evidence.onset[frames]
        total += weights
    return Evidence(pitch / total[:, None], onset / total)


def _frames(quarters: np.ndarray, beat: Beat, count: int) -> np.ndarray:
    return np.rint(np.interp(quarters, beat.quarters, beat.seconds) / FRAME_SECONDS).astype(int).clip(0, count - 1)


def _likeness(evidence: Evidence, beat: Beat) -> np.ndarray:
    """The cosine between the lines around each two beats: (beats, beats)."""
    count = len(beat.quarters)
    frames = _frames((np.arange(count * _SAMPLES) + 0.5) / _SAMPLES, beat, len(evidence.onset))
    pitches = smoothed(evidence.pitch[frames].T, BINS_A_SEMITONE).T.reshape(count, -1).astype(np.float32)
    products = np.pad(pitches @ pitches.T, _LINE // 2)
    lines = np.zeros((count, count), np.float32)
    for at in range(_LINE):
        lines += products[at : at + count, at : at + count]
    norms = np.sqrt(lines.diagonal()) + 0.05
    return lines / norms / norms[:, None]
