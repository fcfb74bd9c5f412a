"""The built-in synthesizer: a sampler whose samples are computed, so that there is sound without FluidSynth."""

import math
from functools import lru_cache

import numpy as np

from upmt_hf.render.sound import drums
from upmt_hf.render.sound.instruments import INSTRUMENTS
from upmt_hf.render.sound.performance import BLOCK, DRUMS, RATE, Blocks, Performance
from upmt_hf.render.sound.tones import resampled, tone

_LAYER = 26  # velocities that share one sample, and differ in level only
_LONGEST_KEPT = 8  # seconds of a sample that is worth keeping for other notes
_IN_TUNE = 0.03  # semitones of bend that nobody hears
_KEYBOARD_WIDTH = 0.008  # pan for each semitone from middle C, which gives an unpanned piano some width

_kept_tone = lru_cache(maxsize=192)(tone)


def play(performance: Performance, count: int) -> Blocks:
    """The first `count` blocks of a performance."""
    sounds = performance.sounds
    firsts = np.searchsorted((sounds["start"] * RATE).astype(int), np.arange(count + 1) * BLOCK)
    ringing = np.zeros((2, 0), np.float32)
    for number in range(count):
        samples = _extended(ringing, 2 * BLOCK)
        struck = sounds[firsts[number] : firsts[number + 1]]
        for start, end, pan, key, _, velocity, program, channel, is_melody in struck.tolist():
            if program == DRUMS:
                wave, place = drums.hit(key)
            else:
                times, semitones = performance.bend(channel, start, end)
                wave = _note(program, velocity, end - start, times - start, key + semitones)
                place = 0 if is_melody else _KEYBOARD_WIDTH * (key - 60)
            at = int(start * RATE) - number * BLOCK
            if at + len(wave) > samples.shape[1]:
                samples = _extended(samples, at + len(wave))
            for ear, gain in zip(samples, _ear_gains(velocity, pan + place), strict=True):
                ear[at : at + len(wave)] += gain * wave
        ringing = samples[:, BLOCK:]
        yield samples[:, :BLOCK]


def _extended(samples: np.ndarray, length: int) -> np.ndarray:
    longer = np.zeros((2, max(length, samples.shape[1])), np.float32)
    longer[:, : samples.shape[1]] = samples
    return longer


def _ear_gains(velocity: int, pan: float) -> tuple[float, float]:
    """General MIDI's curves: amplitude goes with the velocity squared, and power is the same at every pan."""
    level, angle = (velocity / 127) ** 2, math.pi / 4 * (1 + min(max(pan, -1), 1))
    return level * math.cos(angle), level * math.sin(angle)


def _note(program: int, velocity: int, held: float, times: np.ndarray, pitches: np.ndarray) -> np.ndarray:
    """A note that is held for some seconds, and has each of the fractional pitches from its time on."""
    timbre = INSTRUMENTS[program]
    if timbre is None:
        return np.zeros(0, np.float32)
    fade = _fade(timbre.release)
    length = int(held * RATE) + len(fade)
    pitch, force = round(pitches.max()), (velocity // _LAYER + 0.5) * _LAYER / 127
    bends = pitches - pitch
    bent = np.abs(bends).max() > _IN_TUNE
    # A sample is made at the highest pitch and only slowed, so no partial passes the highest frequency.
    needed = length / RATE * 2 ** (1 / 12) if bent else length / RATE
    seconds = 2 ** math.ceil(math.log2(max(needed, 1)))
    wave = (_kept_tone if seconds <= _LONGEST_KEPT else tone)(timbre, pitch, force, seconds)
    if bent:
        spans = np.diff(np.append((times * RATE).astype(int), length))
        wave = resampled(wave, np.repeat(2 ** (bends / 12), spans))
    wave = wave[:length].copy()
    wave[-len(fade) :] *= fade
    return wave


@lru_cache
def _fade(seconds: float) -> np.ndarray:
    return np.linspace(1, 0, int(seconds * RATE), dtype=np.float32) ** 3
