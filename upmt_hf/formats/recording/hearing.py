"""What a small network hears in each frame of a recording. `scripts/fitting/recording/` describes and fits it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from importlib.resources import files

import numpy as np
import onnxruntime

from upmt_hf.formats.recording.spectrum import BINS_A_SEMITONE, HOP, loudness, spectra

LOWEST_PITCH = 31
SEMITONES = 72
PITCHES = LOWEST_PITCH + (np.arange(SEMITONES * BINS_A_SEMITONE) - 1) / BINS_A_SEMITONE
THREADS = 1  # a pool stalls on a busy machine
SHORTEST_NOTE = 4  # frames

_CHUNK = 1000  # frames heard at once
_MARGIN = 75  # frames on either side of a chunk that give it context


class Kind(IntEnum):
    """What the lead does in a frame. Humming and whistling count as sung."""

    REST = 0
    SUNG = 1
    PLAYED = 2
    SPOKEN = 3


@dataclass(frozen=True)
class Hearing:
    """Probabilities for each frame of `FRAME_SECONDS`.

    Attributes:
        pitch: Of each of `PITCHES` being the lead's note, if there is one: (frames, pitches).
        kind: Of each `Kind`: (frames, kinds).
        onset: Of a note of the lead starting.
        beat: Of a beat.
        downbeat: Of a bar line.
        band: Of an accompaniment playing.
        chord: Of each pitch class being in the chord, and being its root: (frames, 2, 12).
    """

    pitch: np.ndarray
    kind: np.ndarray
    onset: np.ndarray
    beat: np.ndarray
    downbeat: np.ndarray
    band: np.ndarray
    chord: np.ndarray

    @property
    def spoken_share(self) -> float:
        """The share of the lead's time in which it talks."""
        return self.kind[:, Kind.SPOKEN].sum() / (1 - self.kind[:, Kind.REST] + 1e-6).sum()


def hear(sound: np.ndarray, progress: Callable[[float], None]) -> Hearing:
    """Listen to (2, samples) of sound that is not silent."""
    gain = np.float32(1 / loudness(sound[0]))
    count = sound.shape[1] // HOP
    chunks = []
    for start in range(0, count, _CHUNK):
        progress(start / count)
        frames = range(max(start - _MARGIN, 0), min(start + _CHUNK + _MARGIN, count))
        outputs = _network().run(None, {"spectra": gain * spectra(sound, frames)[None]})
        pitch, kind, onset, pulse, chord = (output[0, start - frames.start :][:_CHUNK] for output in outputs)
        chord = np.roll(chord.reshape(-1, 2, 12), LOWEST_PITCH, axis=2)
        chunks.append([_softmax(pitch), _softmax(kind), *map(_sigmoid, (*onset.T, *pulse.T, chord))])
    return Hearing(*map(np.concatenate, zip(*chunks, strict=True)))


@cache
def _network() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    weights = files(__package__).joinpath("ear.onnx").read_bytes()
    return onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def smoothed(values: np.ndarray, width: int) -> np.ndarray:
    """The mean over `width` rows around each row, counting those past the ends as zero."""
    margins = [(width // 2 + 1, width // 2)] + [(0, 0)] * (values.ndim - 1)
    sums = np.cumsum(np.pad(values, margins), axis=0)
    return (sums[width:] - sums[:-width])[: len(values)] / width


def peaks(onset: np.ndarray) -> np.ndarray:
    """Which frames are the likeliest onset within the shortest note on either side."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(onset, SHORTEST_NOTE), 2 * SHORTEST_NOTE + 1)
    return around.argmax(axis=1) == SHORTEST_NOTE
