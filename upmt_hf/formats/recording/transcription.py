"""From samples to a Song."""

from collections.abc import Callable

import numpy as np

from upmt_hf.errors import SongError
from upmt_hf.formats.midi.reader import read_midi
from upmt_hf.formats.recording.arrangement import arrange
from upmt_hf.formats.recording.hearing import Hearing, hear
from upmt_hf.formats.recording.mix.band import band_beat, beat_chords, on_grid
from upmt_hf.formats.recording.mix.notes import find_notes, tune_evidence
from upmt_hf.formats.recording.mix.repeats import with_repeats
from upmt_hf.formats.recording.rhythm import free_beat
from upmt_hf.formats.recording.spectrum import FRAME_SECONDS, RATE, loudness
from upmt_hf.formats.recording.tuning import meant
from upmt_hf.formats.recording.voice import voice_notes
from upmt_hf.formats.song import Song

_NO_TUNE = "no tune was heard in the recording"
_SILENCE = 1e-4  # loudness, where full scale is 1
_LEAST_NOTES, _LEAST_PITCHES = 6, 3
_LEAST_BAND_SECONDS = 5  # in less, no beat can be found
_MOST_SPOKEN = 0.6  # share of the lead's time
_DRIFT_ALONE, _DRIFT_WITH_BAND = 0.08, 0.03  # semitones a note


def transcribe(sound: np.ndarray, name: str, progress: Callable[[float], None]) -> Song:
    """The song in (2, samples) of sound.

    Raises:
        SongError: No tune was heard.
    """
    if sound.shape[1] < RATE or loudness(sound[0]) < _SILENCE:
        raise SongError(f"{_NO_TUNE}: it is silent, or shorter than a second")
    hearing = hear(sound, progress)
    if hearing.spoken_share > _MOST_SPOKEN:
        raise SongError(_NO_TUNE)
    has_band = hearing.band.sum() > max(len(hearing.band) / 2, _LEAST_BAND_SECONDS / FRAME_SECONDS)
    data = _with_band(hearing) if has_band else _alone(sound[0], hearing)
    progress(1.0)
    return read_midi(data, name, origin="recording")


def _alone(samples: np.ndarray, hearing: Hearing) -> bytes:
    starts, ends, pitches = _in_tune(voice_notes(samples, hearing), _DRIFT_ALONE)
    beat = free_beat(starts, ends)
    return arrange(np.column_stack([beat.quarters, beat.quarters_at(ends), pitches]), beat)


def _with_band(hearing: Hearing) -> bytes:
    beat = band_beat(hearing)
    evidence = with_repeats(tune_evidence(hearing), beat)
    starts, ends, pitches = _in_tune(find_notes(evidence), _DRIFT_WITH_BAND)
    onsets = np.maximum(on_grid(starts, beat), 0)
    notes = np.column_stack([onsets, beat.quarters_at(ends), pitches])
    return arrange(notes[np.diff(onsets, append=np.inf) > 0], beat, beat_chords(hearing, beat))


def _in_tune(notes: np.ndarray, drift: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The starts, ends and whole pitches of notes that are enough for a tune."""
    if len(notes) < _LEAST_NOTES or len(set(pitches := meant(notes[:, 2], drift))) < _LEAST_PITCHES:
        raise SongError(_NO_TUNE)
    return notes[:, 0], notes[:, 1], pitches
