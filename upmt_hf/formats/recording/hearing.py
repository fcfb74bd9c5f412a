"""What two small networks hear in each frame of a recording: our own, and the pitch tracker SwiftF0."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from upmt_hf.formats.recording.spectrum import BINS_A_SEMITONE, FRAME_SECONDS, HOP, RATE, loudness, spectra

LOWEST_PITCH = 31
SEMITONES = 72
PITCHES = LOWEST_PITCH + (np.arange(SEMITONES * BINS_A_SEMITONE) - 1) / BINS_A_SEMITONE

_CHUNK = 1000  # frames heard at once
_MARGIN = 75  # frames on either side of a chunk that give it context
_TRACKER_LOUDNESS = 0.15
_THREADS = 1  # a pool gains little on networks this small, and stalls on a busy machine


class Kind(IntEnum):
    """What the lead does in a frame. Humming and whistling count as sung."""

    REST = 0
    SUNG = 1
    PLAYED = 2
    SPOKEN = 3


@dataclass(frozen=True)
class Hearing:
    """A row for each frame of `FRAME_SECONDS`. All but `tracked` and `decibels` are probabilities.

    Attributes:
        pitch: Of each of `PITCHES` being the lead's note, if there is one: (frames, pitches).
        kind: Of each `Kind`: (frames, kinds).
        onset: Of a note of the lead starting.
        beat: Of a beat.
        downbeat: Of a bar line.
        band: Of an accompaniment playing.
        chord: Of each pitch class being in the chord, and being its root: (frames, 2, 12).
        tracked: SwiftF0's fractional MIDI pitch, with all its slides and vibrato.
        confidence: Of `tracked` being a pitch at all.
        decibels: The level of the sound.
    """

    pitch: np.ndarray
    kind: np.ndarray
    onset: np.ndarray
    beat: np.ndarray
    downbeat: np.ndarray
    band: np.ndarray
    chord: np.ndarray
    tracked: np.ndarray
    confidence: np.ndarray
    decibels: np.ndarray


def hear(sound: np.ndarray, progress: Callable[[float], None]) -> Hearing:
    """Listen to (2, samples) of sound that is not silent."""
    gain = np.float32(1 / loudness(sound[0]))
    count = sound.shape[1] // HOP
    chunks = []
    for start in range(0, count, _CHUNK):
        progress(start / count)
        first, last = max(start - _MARGIN, 0), min(start + _CHUNK + _MARGIN, count)
        outputs = _hear_chunk(gain * sound[:, first * HOP : last * HOP])
        chunks.append([output[start - first :][:_CHUNK] for output in outputs])
    return Hearing(*map(np.concatenate, zip(*chunks, strict=True)))


def _hear_chunk(sound: np.ndarray) -> list[np.ndarray]:
    """The fields of `Hearing`, in order."""
    ear, tracker = _networks()
    frames = range(sound.shape[1] // HOP)
    pitch, kind, onset, pulse, chord = (each[0] for each in ear.run(None, {"spectra": spectra(sound, frames)[None]}))
    chord = np.roll(chord.reshape(-1, 2, 12), LOWEST_PITCH, axis=2)
    track = tracker.detect(_TRACKER_LOUDNESS * sound[0], RATE)
    nearest = np.rint(np.interp(np.array(frames) * FRAME_SECONDS, track.timestamps, range(len(track.timestamps))))
    tracks = np.stack([69 + 12 * np.log2(track.pitch_hz / 440), track.confidence, track.loudness_db])
    chances = map(_sigmoid, (onset[:, 0], *pulse.T, chord))
    return [_softmax(pitch), _softmax(kind), *chances, *tracks[:, nearest.astype(int)]]


@cache
def _networks() -> tuple[Any, Any]:
    import onnxruntime  # the fitting scripts share this module's terms, and do without these
    from swift_f0 import SwiftF0

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _THREADS
    weights = files(__package__).joinpath("ear.onnx").read_bytes()
    return onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"]), SwiftF0(_THREADS)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def smoothed(values: np.ndarray, width: int) -> np.ndarray:
    """The mean over `width` rows around each row, counting those past the ends as zero."""
    sums = np.cumsum(np.pad(values, [(width // 2 + 1, width // 2)] + [(0, 0)] * (values.ndim - 1)), axis=0, dtype=float)
    return (sums[width:] - sums[:-width])[: len(values)] / width
