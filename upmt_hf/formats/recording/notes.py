"""From what was heard in each frame to the notes of the tune."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from upmt_hf.formats.recording.hearing import PITCHES, Hearing, Kind, smoothed
from upmt_hf.formats.recording.spectrum import BINS_A_SEMITONE, FRAME_SECONDS
from upmt_hf.theory.chroma import steadiest_path

_PASSAGE = 100  # frames over which a voice is told from an instrument
_LEAST_SUNG = 0.25  # share of the lead's time; with less, the recording is an instrumental
_TRACKER_WEIGHT = 4.0  # factor by which SwiftF0's certain pitch gains
_TRACKER_BLUR = 0.6  # semitones
_ONSET = 0.3  # least probability
_SHORTEST = 4  # frames
_NOTE_BINS = 5  # bins around a note's pitch that count for it
_OPENING = 15  # frames that decide whether there is a note
_HELD = 0.25  # probability of its pitch above which a note goes on
_DOUBT = 0.01  # no pitch is less likely
_CHANGE_COST = 20.0  # log odds that a change of pitch with no onset has to win back
_LEAST_SUPPORT = 0.45  # mean probability of its pitch over a note's opening
_DIP_DECIBELS, _DIP_FRAMES = 5.0, 3  # how far the level must fall and rise again, and how fast
_REACH = 6  # frames within which two signs of an onset are the same one


@dataclass(frozen=True)
class Evidence:
    """For each frame, the probability of the tune being on each of `PITCHES`, and of a note starting."""

    pitch: np.ndarray
    onset: np.ndarray


def tune_evidence(hearing: Hearing, has_band: bool) -> Evidence:
    """The singer's line where there is a singer, so that a band's solos are left out; or else the instrument's."""
    sung, played = hearing.kind[:, Kind.SUNG], hearing.kind[:, Kind.PLAYED]
    sounding = 1 - hearing.kind[:, Kind.REST]
    wanted = sung if has_band and sung.sum() > _LEAST_SUNG * (sung + played).sum() else sung + played
    share = smoothed(wanted, _PASSAGE) / (smoothed(sounding, _PASSAGE) + 1e-6)
    sounding = sounding * np.minimum(2 * share, 1)

    if not has_band:  # breaths and knocks have no pitch
        sounding *= np.minimum(2 * hearing.confidence, 1)

    misses = (PITCHES - hearing.tracked[:, None]).astype(np.float32)
    agreement = np.exp(-0.5 * (misses / _TRACKER_BLUR) ** 2) * hearing.confidence[:, None].astype(np.float32)
    pitch = hearing.pitch * (1 + _TRACKER_WEIGHT * agreement)
    pitch *= (sounding / pitch.sum(axis=1))[:, None]
    return Evidence(pitch, hearing.onset if has_band else _with_dips(hearing.onset, hearing.decibels))


def _with_dips(onset: np.ndarray, decibels: np.ndarray) -> np.ndarray:
    """A hummed note that is repeated has no consonant and no new pitch: only a dip in level shows where it starts."""
    around = _around(np.pad(decibels, _DIP_FRAMES, "edge"), _DIP_FRAMES)
    depth = np.minimum(around[:, :_DIP_FRAMES].max(axis=1), around[:, _DIP_FRAMES + 1 :].max(axis=1)) - decibels
    dips = np.roll(np.where(around.argmin(axis=1) == _DIP_FRAMES, depth, 0), 1)
    unheard = _around(np.pad(onset, _REACH), _REACH).max(axis=1) <= _ONSET
    return np.where(unheard & (dips > _DIP_DECIBELS), 1, onset)


def _around(padded: np.ndarray, reach: int) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1)


def find_notes(evidence: Evidence) -> np.ndarray:
    """Rows of (start, end, pitch), in seconds and fractional semitones."""
    support = smoothed(evidence.pitch.T, _NOTE_BINS).T * _NOTE_BINS
    notes = []
    for start, stop in pairwise([*_starts(evidence.onset, support), len(support)]):
        best = support[start : min(stop, start + _OPENING)].mean(axis=0)
        length = 1 + np.argmax(np.cumsum(support[start:stop, best.argmax()] - _HELD))
        if length >= _SHORTEST and best.max() > _LEAST_SUPPORT:
            weights = evidence.pitch[start : start + length].sum(axis=0)
            notes.append((start * FRAME_SECONDS, (start + length) * FRAME_SECONDS, _centre(weights)))
    return np.array(notes).reshape(-1, 3)


def _starts(onset: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The frames at which a note may start: where one is struck, or the pitch moves for good."""
    struck = (_around(np.pad(onset, _SHORTEST), _SHORTEST).argmax(axis=1) == _SHORTEST) & (onset > _ONSET)
    rest = _HELD * (1 - support.max(axis=1, keepdims=True).clip(max=1))
    path = steadiest_path(np.log(np.hstack([support.clip(0), rest]) + _DOUBT), _CHANGE_COST)
    moves = (np.abs(np.diff(path, prepend=len(PITCHES))) >= BINS_A_SEMITONE - 1) & (path < len(PITCHES))
    return np.flatnonzero(struck | (moves & ~_around(np.pad(struck, _REACH), _REACH).any(axis=1)))


def _centre(weights: np.ndarray) -> float:
    """The mean pitch within a semitone of the likeliest."""
    near = np.abs(np.arange(len(weights)) - smoothed(weights, BINS_A_SEMITONE).argmax()) < BINS_A_SEMITONE
    return float(np.average(PITCHES[near], weights=weights[near]))
