"""The notes of a voice or an instrument alone. Here the pitch tracker SwiftF0 is more exact than our network."""

from itertools import pairwise

import numpy as np
from swift_f0 import PitchResult, SwiftF0, segment_notes

from upmt_hf.formats.recording.hearing import PITCHES, THREADS, Hearing, Kind, peaks
from upmt_hf.formats.recording.slides import without_slides
from upmt_hf.formats.recording.spectrum import FRAME_SECONDS, RATE, loudness

_LOUDNESS = 0.15  # at which the tracker is given the sound
_WHISTLING = 84  # SwiftF0 stops at 96, so a tune around this pitch or above is tracked at half speed
_HOLD_MILLISECONDS = 80  # for which a new pitch must last to be a note
_RESTRUCK = 0.7  # probability of an onset that splits a held pitch
_LEAST_PART_SECONDS = 0.15  # on either side of such a split
_MOST_REST = 0.9  # mean probability of a rest over a note; with more, the tracker followed a noise
_HELD_FRAMES, _HELD_SEMITONES = 6, 0.5
_SPEECH_MARGIN = 0.1  # by which the spoken share may pass that of held pitches, which a wide vibrato lowers


def voice_notes(samples: np.ndarray, hearing: Hearing) -> np.ndarray:
    """Rows of (start, end, pitch) in mono sound, in seconds and fractional semitones. Speech has none."""
    is_tune = hearing.kind[:, Kind.SUNG] + hearing.kind[:, Kind.PLAYED]
    slowing = 2 if PITCHES[(is_tune @ hearing.pitch).argmax()] >= _WHISTLING else 1
    track = SwiftF0(THREADS).detect(samples.repeat(slowing) * np.float32(_LOUDNESS / loudness(samples)), RATE)
    if hearing.spoken_share > _steadiness(track) + _SPEECH_MARGIN:
        return np.zeros((0, 3))

    struck = np.flatnonzero(peaks(hearing.onset) & (hearing.onset > _RESTRUCK)) * FRAME_SECONDS
    notes = []
    for note in segment_notes(track, pitch_hold_ms=_HOLD_MILLISECONDS * slowing):
        start, end = note.start / slowing, note.end / slowing
        rest = hearing.kind[:, Kind.REST][int(start / FRAME_SECONDS) : int(end / FRAME_SECONDS) + 1]
        if rest.mean() < _MOST_REST:
            again = struck[(struck > start + _LEAST_PART_SECONDS) & (struck < end - _LEAST_PART_SECONDS)]
            notes += [(*span, _pitch(note.pitch_hz * slowing)) for span in pairwise([start, *again, end])]
    return without_slides(np.array(notes).reshape(-1, 3), hearing.onset)


def _pitch(hertz: np.ndarray | float) -> np.ndarray:
    return 69 + 12 * np.log2(np.divide(hertz, 440))


def _steadiness(track: PitchResult) -> float:
    """The share of a voice's time in which it holds a pitch: about half in singing, and a tenth in speech."""
    voiced = track.confidence > 0.5
    pitches = np.where(voiced, _pitch(track.pitch_hz), np.nan)
    ranges = np.ptp(np.lib.stride_tricks.sliding_window_view(pitches, _HELD_FRAMES), axis=1)
    return np.sum(ranges < _HELD_SEMITONES) / max(voiced.sum(), 1)
