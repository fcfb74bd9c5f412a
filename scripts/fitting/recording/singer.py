"""Voices that sing, hum, whistle and talk. Sung words are spoken syllables, stretched and given the tune's pitch.

Every number here is a range to draw from: the wider the ranges, the less the network relies on any one voice.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from upmt_hf.formats.recording.spectrum import RATE, hertz

STEP = 160  # samples between changes of timbre
STEP_SECONDS = STEP / RATE
BAND_HERTZ = 700 * np.expm1(np.linspace(0, np.log1p(RATE / 2 / 700), 72))  # where an envelope is stored
SILENT = -120.0  # decibels
_FFT = 512
_FFT_HERTZ = np.linspace(0, RATE / 2, _FFT // 2 + 1)

Random = np.random.Generator


@dataclass
class Mouth:
    """What a voice does at each step: its (steps, bands) envelope, where it is noise, and speech's own inflection."""

    decibels: np.ndarray
    unvoiced: np.ndarray
    inflection: np.ndarray


def wander(rng: Random, steps: int, smoothness: float) -> np.ndarray:
    """Noise of unit variance that changes over `smoothness` steps."""
    return gaussian_filter1d(rng.normal(size=steps), smoothness, mode="wrap") * np.sqrt(3.5 * smoothness)


def _steps(notes: np.ndarray) -> np.ndarray:
    return np.rint(notes[:, :2] / STEP_SECONDS).astype(int)


def contour(rng: Random, notes: np.ndarray, steps: int, freedom: float) -> np.ndarray:
    """The pitch at each step for rows of (start, end, pitch): glides, overshoot, scoops, falls, vibrato and jitter."""
    spans, now = _steps(notes), np.arange(steps)
    glide = rng.uniform(1, 2 + 3 * freedom)
    turns = spans[:, 0] + rng.normal(rng.uniform(-2, 2), 1.5, len(notes)) * freedom
    turns[1:] = np.where(spans[1:, 0] - spans[:-1, 1] > 15, spans[1:, 0] - 10, turns[1:])
    aim = notes[np.maximum(np.searchsorted(np.sort(turns), now, "right") - 1, 0), 2]
    pitch = gaussian_filter1d(aim, glide)
    pitch += rng.uniform(0, 0.8) * freedom * (pitch - gaussian_filter1d(aim, 2.5 * glide))
    depth, scooping, falling = rng.choice([0, 0.15, 0.4, 0.8], p=[0.3, 0.35, 0.25, 0.1]), *rng.uniform(0, 0.7, 2)
    vibrato = np.zeros(steps)
    for (start, end), following in zip(spans, [*spans[1:, 0], steps + 99], strict=True):
        inside = now[max(start - 6, 0) : end + 6]
        vibrato[inside] = np.clip((inside - start - rng.uniform(0, 25)) / 20, 0, 1) * rng.uniform(0.5, 1.3)
        if rng.random() < scooping:
            length = min(rng.uniform(3, 12), (end - start) / 3 + 1)
            pitch[inside] -= freedom * rng.uniform(0.3, 2.5) * np.exp(-np.maximum(inside - start, 0) / length)
        if rng.random() < falling * (1 if following - end > 10 else 0.4):
            length = min(rng.uniform(2, 9), (end - start) / 4 + 1)
            pitch[inside] -= freedom * rng.uniform(-0.5, 3.5) * np.exp(-np.maximum(end - inside, 0) / length)
    cycles = np.cumsum(rng.uniform(4.5, 7) + 0.4 * wander(rng, steps, 20)) * STEP_SECONDS
    pitch += depth * gaussian_filter1d(vibrato, 3) * np.sin(2 * np.pi * cycles)
    return pitch + freedom * rng.uniform(0.3, 1) * (0.2 * wander(rng, steps, 7) + 0.12 * wander(rng, steps, 1.2))


class Speech:
    """The syllables that `material.py` gathered."""

    def __init__(self, path: Path) -> None:
        stored = np.load(path)
        self.decibels, self.unvoiced = stored["decibels"].astype(np.float32), stored["unvoiced"]
        self.syllables, self.speakers = stored["syllables"], stored["speakers"]
        voiced = np.flatnonzero(stored["hertz"] > 0)
        pitches = 69 + 12 * np.log2(stored["hertz"][voiced].astype(float) / 440)
        self.pitches = gaussian_filter1d(np.interp(np.arange(len(self.unvoiced)), voiced, pitches), 1)
        self.inflection = np.clip(self.pitches - gaussian_filter1d(self.pitches, 6), -2, 2)
        self.levels = 10 * np.log10((10 ** (self.decibels / 10)).sum(axis=1))

    def words(self, rng: Random, notes: np.ndarray, steps: int) -> Mouth:
        """A syllable for each note, or for a few slurred ones, with its vowel on the note's start."""
        spans = _steps(notes)
        joined = (spans[1:, 0] - spans[:-1, 1] < 6) & (np.abs(np.diff(notes[:, 2])) > 0.7)
        opens = np.append(True, ~joined | (rng.random(len(joined)) > rng.uniform(0, 0.35)))
        starts, ends = spans[opens, 0], spans[np.append(opens[1:], True), 1]
        pool = self.syllables[self.speakers == rng.choice(self.speakers)]
        said = pool[(rng.integers(len(pool)) + np.arange(len(starts))) % len(pool)]
        heads = np.minimum((said[:, 1] - said[:, 0]) * rng.uniform(0.6, 1.2), 0.4 * np.diff(starts, prepend=-99))
        ends = np.minimum(ends + 3, np.append((starts - heads)[1:], np.inf))
        source, gain, held = np.zeros(steps), np.full(steps, SILENT), np.zeros(steps, bool)
        for start, end, head, (first, vowel, coda, last) in zip(starts, ends, heads, said, strict=True):
            tail = min(last - coda, 0.3 * (end - start))
            edge = min(3, (end - tail - start) / 3, (coda - vowel) / 3)
            knots = [start - head, start, start + edge, end - tail - edge, end - tail, end]
            inside = np.arange(max(int(knots[0]), 0), min(int(end) + 1, steps))
            source[inside] = np.interp(inside, knots, [first, vowel, vowel + edge, coda - edge, coda, last])
            swell = rng.normal(-1, 3) * (inside - start) / max(end - start, 30)
            gain[inside] = rng.normal(0, 2.5) + swell - self.levels[vowel:coda].max()
            held[inside] = (inside >= start) & (inside <= end - tail)
        index, part = np.minimum(source.astype(int), len(self.levels) - 2), (source % 1)[:, None].astype(np.float32)
        decibels = self.decibels[index] * (1 - part) + self.decibels[index + 1] * part
        # Singers and their compressors keep the level up between vowels.
        evening = rng.uniform(0, 0.6) * np.clip(-(self.levels[index] + gain), 0, 20) * (gain > SILENT)
        return Mouth(decibels + (gain + evening)[:, None], self.unvoiced[index] & ~held, self.inflection[index])

    def talk(self, rng: Random, steps: int) -> tuple[Mouth, np.ndarray]:
        """Plain speech, and its pitch."""
        index = rng.integers(len(self.levels) - 2 * steps) + (np.arange(steps) * rng.uniform(0.8, 1.6)).astype(int)
        pitch = (self.pitches[index] - np.median(self.pitches[index])) * rng.uniform(0.4, 1.3) + rng.uniform(42, 62)
        return Mouth(self.decibels[index], self.unvoiced[index], np.zeros(steps)), pitch


def wordless(rng: Random, notes: np.ndarray, steps: int, formants: int) -> Mouth:
    """One vowel or hum throughout, with a dip or a break before each note."""
    shape = -rng.uniform(3, 16) * np.log2(1 + BAND_HERTZ / rng.uniform(150, 600))
    for low, high in [(250, 900), (850, 2400), (2300, 3300)][:formants]:
        shape += rng.uniform(5, 22) / (1 + ((BAND_HERTZ - rng.uniform(low, high)) / rng.uniform(70, 200)) ** 2)
    level, now, slurring = np.zeros(steps), np.arange(steps), rng.choice([0, 0.4, 1])
    attack, decay, closing = rng.uniform(0.5, 5), rng.exponential(0.008), rng.uniform(0, 0.8)
    spans, dips = _steps(notes), np.ones(steps)
    for (start, end), move in zip(spans, np.diff(notes[:, 2], prepend=0), strict=True):
        inside = now[max(start - 1, 0) : end + 1]
        level[inside] = 10 ** (rng.normal(0, 0.1) - decay * np.minimum(inside - start, 80))
        if abs(move) < 0.7 or rng.random() > slurring:
            dips *= 1 - rng.uniform(0.55, 1) * np.exp(-(((now - start + 2) / rng.uniform(1.5, 4)) ** 2))
    level = lfilter([1 / (1 + attack)], [1, -attack / (1 + attack)], level * dips)
    muffling = closing * np.log(dips + 0.05)[:, None] * 5 * np.log2(1 + BAND_HERTZ / 400)
    decibels = shape + muffling + 20 * np.log10(level + 1e-6)[:, None]
    return Mouth(decibels, np.zeros(steps, bool), np.zeros(steps))


def voice(rng: Random, mouth: Mouth, pitch: np.ndarray, pure: bool = False) -> np.ndarray:
    """Pulses at `pitch` and breath, through a mouth of a random size. A `pure` voice is a whistle."""
    steps = len(pitch)
    frequency = np.interp(np.arange(steps * STEP) / STEP, np.arange(steps), hertz(np.clip(pitch, 30, 103)))
    phase = (np.pi * (np.cumsum(frequency / RATE) % 1)).astype(np.float32) + 1e-4
    count = 1 if pure else np.floor(RATE / 2 / frequency).astype(np.float32)
    pulses = (np.sin((2 * count + 1) * phase) / np.sin(phase) - 1) / np.sqrt(2 * count, dtype=np.float32)
    pulses = np.clip(pulses, -25, 25)
    noise = rng.standard_normal(len(pulses), np.float32)
    if rng.random() < 0.25:  # a rough voice
        pulses *= 1 + rng.uniform(0, 0.4) * np.interp(
            np.arange(len(pulses)) / 60, np.arange(3 * steps), noise[: 3 * steps]
        )

    size = np.exp(rng.normal(0.03, 0.09) + 0.03 * wander(rng, len(_FFT_HERTZ), 15))
    bands = np.interp(_FFT_HERTZ / size, BAND_HERTZ, np.arange(len(BAND_HERTZ)) * 0.9999)
    decibels = mouth.decibels.astype(np.float32)
    colours = np.array([wander(rng, len(BAND_HERTZ), 3) for _ in range(3)])
    decibels += np.stack([np.ones(steps), wander(rng, steps, 25), wander(rng, steps, 6)], 1) * [3, 2, 1] @ colours
    decibels += rng.uniform(-2, 6) * np.log2(1 + np.minimum(BAND_HERTZ, 3500) / 400)  # singing is brighter than talk
    decibels += rng.uniform(0, 2) * wander(rng, steps, 4)[:, None]
    gains = np.exp(decibels * np.float32(np.log(10) / 20))
    below, part = bands.astype(int), (bands % 1).astype(np.float32)
    gains = gains[:, below] * (1 - part) + gains[:, below + 1] * part

    breath = np.minimum(10 ** rng.uniform(-2.2, -1) * (1 + (_FFT_HERTZ / rng.uniform(900, 3000)) ** 2), 0.95)
    breath = np.maximum(breath / (10 if pure else 1), gaussian_filter1d(mouth.unvoiced * 1.0, 0.7)[:, None])
    mixing = torch.from_numpy((np.stack([np.sqrt(1.001 - breath**2), breath]) * gains).astype(np.float32))
    window = torch.hann_window(_FFT)
    sources = torch.stft(torch.from_numpy(np.stack([pulses, noise])), _FFT, STEP, window=window, return_complex=True)
    shaped = (sources[..., :steps] * mixing.transpose(1, 2)).sum(0)
    return torch.istft(shaped, _FFT, STEP, window=window, length=steps * STEP).numpy()
