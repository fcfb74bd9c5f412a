"""How likely each chord and key is on each beat, by a small network that treats all twelve roots alike."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from upmt_hf.music.lead import DOWNBEAT, MID_BAR, Bars
from upmt_hf.music.network import Graph, score
from upmt_hf.theory.chords import QUALITIES
from upmt_hf.theory.chroma import Notes, chroma
from upmt_hf.theory.metre import STEPS

WEIGHTS = Path(__file__).with_name("harmony.npz")
OUTPUTS = len(QUALITIES) + 2  # for each beat and root: every quality of chord, then the major and the minor key

_RING = 0.5  # quarter notes for which even a short note stays in the ear
_EARLY = 0.1  # quarter notes by which a player may be ahead of the beat
_KEY_REACH = 32  # beats heard on either side
_BASS_FADES = 8  # beats
_NO_BASS = 128
_BASS_WEIGHTS = {43: 1, 67: 0.3, 127: 0.3, _NO_BASS: 0}  # by pitch, with straight lines between
# Each layer links a (beat, root) with two others: so many beats, and semitones, to either side.
_LINKS = ((1, 0), (0, 7), (2, 0), (1, 0), (4, 0), (8, 0))
_FROM_EACH_ROOT = (np.arange(12)[:, None] + np.arange(12)) % 12


class Odds(NamedTuple):
    """Log probabilities.

    Attributes:
        beats: The step at which each beat starts.
        chords: (beats, chord codes).
        keys: (beats, key codes).
    """

    beats: np.ndarray
    chords: np.ndarray
    keys: np.ndarray


def hear(melody: Notes, backing: Notes, bars: Bars) -> Odds:
    """The odds of each chord and key. Where the backing is silent, they are what the melody implies."""
    beats = sounding_beats(melody, backing, bars)
    scores = score(WEIGHTS, harmony_graph(melody, backing, bars, beats))
    by_code = scores.reshape(len(beats), 12, OUTPUTS).transpose(0, 2, 1).reshape(len(beats), -1)
    chords, keys = np.split(by_code, [12 * len(QUALITIES)], axis=1)
    return Odds(beats, _log_softmax(chords), _log_softmax(keys))


def sounding_beats(melody: Notes, backing: Notes, bars: Bars) -> np.ndarray:
    """The step of each beat, up to the last one in which a note starts or the melody still sounds."""
    end = max(melody.ends[-1] - _EARLY, melody.starts[-1], backing.starts.max(initial=0))
    beats = bars.beats()
    return beats[: max(np.searchsorted(beats, end * STEPS, side="right"), 1)]


def harmony_graph(melody: Notes, backing: Notes, bars: Bars, beats: np.ndarray) -> Graph:
    """An item for each beat and root, which sees the pitch classes as intervals above that root."""
    edges = np.append(beats, beats[-1] + STEPS) / STEPS - _EARLY
    ringing = backing._replace(ends=np.maximum(backing.ends, backing.starts + _RING))
    held, sung = (chroma(*notes, edges) / np.diff(edges)[:, None] for notes in (ringing, melody))
    bass = _bass(ringing, edges)
    on_beat = chroma(*melody, np.column_stack([edges + 2 * _EARLY, edges + 3 * _EARLY]).ravel())[::2][:-1] / _EARLY
    heard = _scaled(np.sqrt(held))
    pitch_classes = [heard, _struck(backing, edges), bass, sung, on_beat, *_surroundings(heard + 2 * sung + bass)]

    from_root = np.concatenate([each.astype(np.float32)[:, _FROM_EACH_ROOT] for each in pitch_classes], axis=2)
    accents = bars.accent(beats)
    plain = np.column_stack([accents == DOWNBEAT, accents == MID_BAR, held.any(axis=1), np.diff(edges)])
    features = np.concatenate([from_root, np.repeat(plain[:, None], 12, axis=1)], axis=2, dtype=np.float32)

    beat, root = np.divmod(np.arange(12 * len(beats)), 12)
    links = [
        np.column_stack([12 * (beat + way * far).clip(0, beat[-1]) + (root + way * up) % 12 for way in (-1, 1)])
        for far, up in _LINKS
    ]
    return Graph(features.reshape(len(beat), -1), np.array(links), beat)


def _struck(notes: Notes, edges: np.ndarray) -> np.ndarray:
    """Which pitch classes start in each beat: (beats, 12)."""
    struck = np.zeros((len(edges) + 1, 12))
    struck[np.searchsorted(edges, notes.starts, side="right"), notes.pitches % 12] = 1
    return struck[1:-1]


def _bass(notes: Notes, edges: np.ndarray) -> np.ndarray:
    """The pitch class of each beat's lowest note, the stronger the lower it is: (beats, 12)."""
    first, last = (np.searchsorted(edges, times, side="right") for times in (notes.starts, notes.ends - 2 * _EARLY))
    lowest = np.full(len(edges) + 1, _NO_BASS)
    for held_for in range(_BASS_FADES):
        np.minimum.at(lowest, np.minimum(first + held_for, last), notes.pitches)
    lowest = lowest[1:-1, None]
    return (lowest % 12 == np.arange(12)) * np.interp(lowest, list(_BASS_WEIGHTS), list(_BASS_WEIGHTS.values()))


def _surroundings(weights: np.ndarray) -> list[np.ndarray]:
    """The pitch classes of the passages before and after each beat, and of the whole song: (beats, 12) each."""
    totals = np.vstack([np.zeros(12), np.cumsum(weights, axis=0)])
    beat = np.arange(len(weights))
    before = totals[beat + 1] - totals[np.maximum(beat - _KEY_REACH, 0)]
    after = totals[np.minimum(beat + _KEY_REACH, len(weights))] - totals[beat]
    return [np.sqrt(_scaled(each.clip(0).round(6))) for each in (before, after, np.tile(totals[-1], (len(beat), 1)))]


def _scaled(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.max(axis=1, keepdims=True), 1e-9)


def _log_softmax(scores: np.ndarray) -> np.ndarray:
    scores = scores - scores.max(axis=1, keepdims=True)
    return (scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))).round(3)
