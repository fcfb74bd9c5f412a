"""Sound for a song: play the melody and the rest apart, then mix them with the melody in front."""

import base64
import io
import os
import wave
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from upmt_hf.files import write_atomically
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.render import fluidsynth, synth
from upmt_hf.render.performance import RATE, perform, perform_passages, tightened

MAX_SECONDS = 600
MELODY_LEAD = 4.0  # decibels above everything else, while it sounds
_TAIL = 1.5  # seconds for the last notes to ring
_PEAK = 0.89  # one decibel under full scale
_FRAME = RATE // 10


@dataclass(frozen=True, eq=False)
class Audio:
    """Mono sound. It shows a player in a notebook.

    Attributes:
        samples: float32, between -1 and 1.
        rate: Samples a second.
        cut_short: Whether the song goes on past the limit of `MAX_SECONDS`.
    """

    samples: np.ndarray = field(repr=False)
    rate: int = RATE
    cut_short: bool = False

    def wav(self) -> bytes:
        """A 16-bit WAV file."""
        buffer = io.BytesIO()
        with wave.open(buffer, "wb") as file:
            file.setparams((1, 2, self.rate, len(self.samples), "NONE", ""))
            file.writeframes((self.samples * 32767).astype(np.int16).tobytes())
        return buffer.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a WAV file."""
        write_atomically(path, self.wav())

    def _repr_html_(self) -> str:
        return f'<audio controls src="data:audio/wav;base64,{base64.b64encode(self.wav()).decode()}"></audio>'


def render_audio(analysis: Analysis, *, melody_only: bool = False) -> Audio:
    """Play a song with FluidSynth if it is installed, and otherwise with the built-in synthesizer."""
    sounds = perform(analysis)
    return _render(sounds[sounds["melody"]] if melody_only else sounds)


def render_passages(passages: Sequence[Lead]) -> Audio:
    """Play melodies, such as a favorite's hooks, one after another."""
    return _render(perform_passages(passages))


def _render(sounds: np.ndarray) -> Audio:
    sounds = tightened(sounds)
    seconds = sounds["end"].max() + _TAIL
    length = int(min(seconds, MAX_SECONDS) * RATE) // _FRAME * _FRAME
    sounds = sounds[sounds["start"] < MAX_SECONDS]
    sounds["end"] = np.minimum(sounds["end"], length / RATE)
    melody, rest = _stems([sounds[sounds["melody"]], sounds[~sounds["melody"]]], length)
    rest *= _rest_gain(melody, rest)
    rest += melody
    samples = _in_room(rest)
    samples[-RATE:] *= np.linspace(1, 0, RATE, dtype=np.float32)
    samples *= _PEAK / max(samples.max(), -samples.min(), 1e-9)
    return Audio(samples, cut_short=bool(seconds > MAX_SECONDS + _TAIL))


def _stems(tables: list[np.ndarray], length: int) -> list[np.ndarray]:
    soundfont = fluidsynth.find_soundfont()

    def play(sounds: np.ndarray) -> np.ndarray:
        samples = fluidsynth.play(sounds, length, soundfont) if soundfont and len(sounds) else None
        return synth.play(sounds, length) if samples is None else samples

    with ThreadPoolExecutor(len(tables)) as pool:
        return list(pool.map(play, tables))


def _rest_gain(melody: np.ndarray, rest: np.ndarray) -> float:
    """What to scale the rest by, so that it lies `MELODY_LEAD` under the melody in a typical moment of it."""
    tune, others = (
        np.einsum("ij,ij->i", frames, frames) for frames in (melody.reshape(-1, _FRAME), rest.reshape(-1, _FRAME))
    )
    together = (tune > tune.max() / 100) & (others > others.max() / 10_000)
    if not together.any():
        return 1.0
    return min(float(np.sqrt(np.median(tune[together] / others[together]))) * 10 ** (-MELODY_LEAD / 20), 1.0)


def _in_room(dry: np.ndarray) -> np.ndarray:
    """Add a little reverberation, by overlap-add convolution with dull, decaying noise."""
    time = np.arange(RATE) / RATE
    echoes = np.convolve(np.random.default_rng(0).standard_normal(RATE), np.hanning(9), "same")
    echoes *= np.exp(-6 * time) * (time > 0.02)
    size = 2**17
    response = np.fft.rfft(0.1 * echoes / np.linalg.norm(echoes), size).astype(np.complex64)
    wet = dry.copy()
    for start in range(0, len(dry), size - RATE):
        target = wet[start : start + size]
        target += np.fft.irfft(np.fft.rfft(dry[start : start + size - RATE], size) * response)[: len(target)]
    return wet
