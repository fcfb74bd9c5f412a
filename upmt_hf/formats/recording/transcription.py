"""From samples to a Song."""

from collections.abc import Callable

import numpy as np

from upmt_hf.errors import SongError
from upmt_hf.formats.midi.reader import read_midi
from upmt_hf.formats.recording.arrangement import arrange
from upmt_hf.formats.recording.band import band_beat, beat_chords, on_grid
from upmt_hf.formats.recording.hearing import Hearing, Kind, hear
from upmt_hf.formats.recording.notes import find_notes, tune_evidence
from upmt_hf.formats.recording.repeats import with_repeats
from upmt_hf.formats.recording.rhythm import free_beat
from upmt_hf.formats.recording.spectrum import FRAME_SECONDS, RATE, loudness
from upmt_hf.formats.recording.tuning import meant
from upmt_hf.formats.song import Song

_NO_TUNE = "no tune was heard in the recording"
_SILENCE = 1e-4  # loudness, where full scale is 1
_LEAST_NOTES, _LEAST_PITCHES = 5, 3
_LEAST_BAND_SECONDS = 5  # in less, no beat can be found
_MOST_SPOKEN = 0.6  # share of the lead's time
_SPEECH_MARGIN = 0.1  # by which that share may pass the share of held pitches, which a wide vibrato lowers
_HELD_FRAMES, _HELD_SEMITONES = 5, 0.5
_DRIFT_ALONE, _DRIFT_WITH_BAND = 0.08, 0.03  # semitones a note


def transcribe(sound: np.ndarray, name: str, progress: Callable[[float], None]) -> Song:
    """The song in (2, samples) of sound.

    Raises:
        SongError: No tune was heard.
    """
    if sound.shape[1] < RATE or loudness(sound[0]) < _SILENCE:
        raise SongError(f"{_NO_TUNE}: it is silent, or shorter than a second")
    song = read_midi(written(hear(sound, progress)), name, origin="recording")
    progress(1.0)
    return song


def written(hearing: Hearing) -> bytes:
    """A MIDI file of what was heard."""
    has_band = hearing.band.sum() > max(len(hearing.band) / 2, _LEAST_BAND_SECONDS / FRAME_SECONDS)
    spoken = hearing.kind[:, Kind.SPOKEN].sum() / (1 - hearing.kind[:, Kind.REST] + 1e-6).sum()
    if spoken > (_MOST_SPOKEN if has_band else min(_steadiness(hearing) + _SPEECH_MARGIN, _MOST_SPOKEN)):
        raise SongError(_NO_TUNE)
    return _with_band(hearing) if has_band else _alone(hearing)


def _steadiness(hearing: Hearing) -> float:
    """The share of a lone voice's time in which it holds a pitch: about half in singing, and a tenth in speech."""
    voiced = hearing.confidence > 0.5
    stretches = np.lib.stride_tricks.sliding_window_view(np.where(voiced, hearing.tracked, np.nan), _HELD_FRAMES)
    return np.sum(np.ptp(stretches, axis=1) < _HELD_SEMITONES) / max(voiced.sum(), 1)


def _alone(hearing: Hearing) -> bytes:
    starts, ends, pitches = _in_tune(find_notes(tune_evidence(hearing, has_band=False)), _DRIFT_ALONE)
    beat = free_beat(starts, ends)
    return arrange(np.column_stack([beat.quarters, beat.quarters_at(ends), pitches]), beat)


def _with_band(hearing: Hearing) -> bytes:
    beat = band_beat(hearing)
    evidence = with_repeats(tune_evidence(hearing, has_band=True), beat)
    starts, ends, pitches = _in_tune(find_notes(evidence), _DRIFT_WITH_BAND)
    onsets = np.maximum(on_grid(starts, beat), 0)
    notes = np.column_stack([onsets, beat.quarters_at(ends), pitches])
    return arrange(notes[np.diff(onsets, append=np.inf) > 0], beat, beat_chords(hearing, beat))


def _in_tune(notes: np.ndarray, drift: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The starts, ends and whole pitches of notes that are enough for a tune."""
    if len(notes) < _LEAST_NOTES or len(set(pitches := meant(notes[:, 2], drift))) < _LEAST_PITCHES:
        raise SongError(_NO_TUNE)
    return notes[:, 0], notes[:, 1], pitches
