"""Spectra on a musical scale of frequency, which is what the network hears."""

from functools import cache

import numpy as np

RATE = 16_000
HOP = 320
FRAME_SECONDS = HOP / RATE
FFT_SIZE = 2048
BINS_A_SEMITONE = 3
LOWEST_BIN = 24  # as a MIDI pitch: the middle one of the first semitone's bins
BINS = 96 * BINS_A_SEMITONE
# (channel, window in samples): the middle for voices, the middle again for low notes, and the side.
VIEWS = ((0, 1024), (0, 2048), (1, 1024))
FLOOR = 1e-3  # amplitude, against a loudness of 1, below which lossy files hold nothing to trust
LOUDNESS_SAMPLES = 1600


def hertz(pitch: np.ndarray) -> np.ndarray:
    """The frequencies of MIDI pitches."""
    return 440 * 2 ** ((pitch - 69) / 12)


@cache
def filters() -> np.ndarray:
    """Triangles that gather an FFT's bins into `BINS`: (FFT_SIZE // 2 + 1, BINS)."""
    centres = hertz(LOWEST_BIN + (np.arange(BINS) - 1) / BINS_A_SEMITONE) * FFT_SIZE / RATE
    widths = np.maximum(np.gradient(centres), 1)
    weights = np.maximum(1 - np.abs(np.arange(FFT_SIZE // 2 + 1)[:, None] - centres) / widths, 0)
    return (weights / np.sqrt(widths)).astype(np.float32)


@cache
def window(length: int) -> np.ndarray:
    """A Hann window of `length` samples in the middle of `FFT_SIZE`, under which a sine keeps its amplitude."""
    shape = np.hanning(length)
    return np.pad(2 * shape / shape.sum(), (FFT_SIZE - length) // 2).astype(np.float32)


def spectra(sound: np.ndarray, frames: range) -> np.ndarray:
    """Amplitudes of (2, samples) of sound, frame `i` being centred on sample `i * HOP`: (VIEWS, frames, BINS)."""
    first, last = frames[0] * HOP - FFT_SIZE // 2, frames[-1] * HOP + FFT_SIZE // 2
    padded = np.pad(sound[:, max(first, 0) : last], ((0, 0), (max(-first, 0), max(last - sound.shape[1], 0))))
    pieces = np.lib.stride_tricks.sliding_window_view(padded, FFT_SIZE, axis=1)[:, ::HOP]
    return np.stack([np.abs(np.fft.rfft(pieces[channel] * window(length))) @ filters() for channel, length in VIEWS])


def loudness(samples: np.ndarray) -> float:
    """The root mean square of mono sound, each stretch counting by its own power so that silence changes nothing."""
    stretches = samples[: len(samples) // LOUDNESS_SAMPLES * LOUDNESS_SAMPLES].reshape(-1, LOUDNESS_SAMPLES)
    powers = np.einsum("ij,ij->i", stretches, stretches).astype(float) / LOUDNESS_SAMPLES
    return float(np.sqrt(powers @ powers / powers.sum())) if powers.any() else 0.0
