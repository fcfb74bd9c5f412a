"""From what was heard in each frame of a mix to the notes of its tune."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from upmt_hf.formats.recording.hearing import PITCHES, SHORTEST_NOTE, Hearing, Kind, peaks, smoothed
from upmt_hf.formats.recording.slides import without_slides
from upmt_hf.formats.recording.spectrum import BINS_A_SEMITONE, FRAME_SECONDS
from upmt_hf.theory.chroma import steadiest_path

_PASSAGE = 100  # frames over which a voice is told from an instrument
_LEAST_SUNG = 0.65  # share of the lead's time; with less, the lead is taken whatever it sounds like
_CLEARLY_SUNG = 0.4  # share of a passage; with less, it fades out
_ONSET = 0.2  # least probability
_SAME_ONSET = 13  # frames within which an onset and a change of pitch are one
_CHANGE_COST = 20.0  # log odds that a change of pitch with no onset has to win back
_DOUBT = 0.01  # no pitch is less likely
_NOTE_BINS = 5  # bins around a note's pitch that count for it
_OPENING = 15  # frames that decide whether there is a note
_LEAST_SUPPORT = 0.38  # mean probability of its pitch over them
_HELD = 0.25  # probability of its pitch above which a note goes on
_APART_SECONDS = 1.5  # of silence between two passages
_FEWEST_TOGETHER = 3  # notes in a passage


@dataclass(frozen=True)
class Evidence:
    """For each frame, the probability of the tune being on each of `PITCHES`, and of a note starting."""

    pitch: np.ndarray
    onset: np.ndarray


def tune_evidence(hearing: Hearing) -> Evidence:
    """The singer's line where there is a singer, so that a band's solos are left out; or else the instrument's."""
    sung, played = hearing.kind[:, Kind.SUNG], hearing.kind[:, Kind.PLAYED]
    sounding = 1 - hearing.kind[:, Kind.REST]
    wanted = sung if sung.sum() > _LEAST_SUNG * (sung + played).sum() else sung + played
    share = smoothed(wanted, _PASSAGE) / (smoothed(sounding, _PASSAGE) + 1e-3)
    return Evidence(hearing.pitch * (sounding * np.minimum(share / _CLEARLY_SUNG, 1))[:, None], hearing.onset)


def find_notes(evidence: Evidence) -> np.ndarray:
    """Rows of (start, end, pitch), in seconds and fractional semitones."""
    support = smoothed(evidence.pitch.T, _NOTE_BINS).T * _NOTE_BINS
    notes = []
    for start, stop in pairwise([*_starts(evidence.onset, support), len(support)]):
        opening = support[start : min(stop, start + _OPENING)].mean(axis=0)
        length = 1 + np.argmax(np.cumsum(support[start:stop, opening.argmax()] - _HELD))
        if length >= SHORTEST_NOTE and opening.max() > _LEAST_SUPPORT:
            weights = evidence.pitch[start : start + length].sum(axis=0)
            notes.append((start * FRAME_SECONDS, (start + length) * FRAME_SECONDS, _centre(weights)))
    return _without_strays(without_slides(np.array(notes).reshape(-1, 3), evidence.onset))


def _without_strays(notes: np.ndarray) -> np.ndarray:
    """A few notes on their own are the band's, and would spoil the start of the line after them."""
    passages = np.cumsum(notes[:, 0] - np.append(0, notes[:, 1])[:-1] > _APART_SECONDS)
    return notes[np.bincount(passages)[passages] >= _FEWEST_TOGETHER]


def _starts(onset: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The frames at which a note may start: where one is struck, or the pitch moves for good."""
    struck = peaks(onset) & (onset > _ONSET)
    rest = _HELD * (1 - support.max(axis=1, keepdims=True))
    path = steadiest_path(np.log(np.hstack([support, rest]) + _DOUBT), _CHANGE_COST)
    moves = (np.abs(np.diff(path, prepend=len(PITCHES))) >= BINS_A_SEMITONE - 1) & (path < len(PITCHES))
    return np.flatnonzero(struck | (moves & (smoothed(struck, _SAME_ONSET) == 0)))


def _centre(weights: np.ndarray) -> float:
    """The mean pitch within a semitone of the likeliest."""
    near = np.abs(np.arange(len(weights)) - smoothed(weights, BINS_A_SEMITONE).argmax()) < BINS_A_SEMITONE
    return float(np.average(PITCHES[near], weights=weights[near]))
