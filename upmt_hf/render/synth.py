"""A small additive synthesizer, so that there is sound where FluidSynth is not installed."""

from typing import NamedTuple

import numpy as np

from upmt_hf.render.performance import DRUMS, RATE

_VOICE_SECONDS = 40_000  # the most that one call plays; a denser song gets shorter notes


class _Timbre(NamedTuple):
    partials: tuple[float, ...]  # the level of each harmonic
    attack: float  # seconds
    decay: float  # nepers a second, at middle C; higher partials die faster
    release: float  # seconds
    vibrato: float = 0.0  # as a share of the frequency


_PIANO = _Timbre((1, 0.55, 0.3, 0.22, 0.16, 0.11, 0.04, 0.06, 0.05, 0.03, 0.02), 0.004, 1.1, 0.16)
_BELL = _Timbre((1, 0, 0.06, 0.3, 0, 0, 0.05), 0.002, 2.0, 0.4)
_ORGAN = _Timbre((1, 0.6, 0.3, 0.25, 0, 0.08), 0.015, 0, 0.06)
_GUITAR = _Timbre((1, 0.7, 0.45, 0.2, 0.06, 0.12, 0.08), 0.003, 1.8, 0.12)
_BASS = _Timbre((1.2, 0.7, 0.3, 0.12), 0.006, 2.0, 0.07)
_STRINGS = _Timbre((0.55, 0.3, 0.17, 0.11, 0.07, 0.04), 0.07, 0, 0.22, 0.003)
_REED = _Timbre((0.7, 0.25, 0.3, 0.1, 0.1, 0.03), 0.025, 0, 0.08, 0.002)
_FLUTE = _Timbre((0.8, 0.25, 0.08, 0.03), 0.035, 0, 0.09, 0.003)
# One for each General MIDI family of eight programs, up to the sound effects, which stay silent.
_FAMILIES = [_PIANO, _BELL, _ORGAN, _GUITAR, _BASS, _STRINGS, _STRINGS, _REED, _REED, _FLUTE, _REED, _STRINGS]
_FAMILIES += [_STRINGS, _GUITAR, _BELL]


class _Drum(NamedTuple):
    keys: tuple[int, ...]
    hertz: float  # of the skin
    skin: float  # level
    noise: float  # level
    above: float  # the hertz above which the noise lies
    seconds: float  # to fall by a factor of e


_KIT = (
    _Drum((35, 36), 55, 1.6, 0.03, 1000, 0.09),  # bass drums
    _Drum((38, 39, 40), 185, 0.6, 0.45, 1200, 0.06),  # snares and clap
    _Drum((41, 43, 45), 95, 1.0, 0.04, 800, 0.14),  # low toms
    _Drum((47, 48, 50), 145, 1.0, 0.04, 800, 0.12),  # high toms
    _Drum((42, 44, 54, 69, 70, 82), 0, 0, 0.18, 7000, 0.025),  # closed hi-hat and shakers
    _Drum((46, 51, 53, 59), 0, 0, 0.12, 6000, 0.16),  # open hi-hat and ride
    _Drum((49, 52, 55, 57), 0, 0, 0.22, 4000, 0.4),  # crashes
)
_BLOCK = _Drum((), 420, 0.4, 0.08, 2000, 0.025)


def play(sounds: np.ndarray, length: int) -> np.ndarray:
    """`length` mono samples of a `SOUND` table."""
    samples = np.zeros(length, np.float32)
    families = sounds["program"] // 8
    held = np.minimum(sounds["end"] - sounds["start"], _VOICE_SECONDS / max(len(sounds), 1))
    # Each pitch of each family is computed once, at its longest, and its notes are cut from that.
    for family, pitch in np.unique(np.column_stack([families, sounds["pitch"]]), axis=0).tolist():
        chosen = (families == family) & (sounds["pitch"] == pitch)
        if family == DRUMS // 8:
            wave, fade = _hit(pitch), np.ones(0, np.float32)
            holds = np.full(chosen.sum(), len(wave))
        elif family < len(_FAMILIES):
            timbre = _FAMILIES[family]
            fade = np.linspace(1, 0, int(timbre.release * RATE), dtype=np.float32) ** 3
            holds = (held[chosen] * RATE).astype(int)
            wave = _tone(timbre, pitch, holds.max() + len(fade))
        else:
            continue
        for sound, hold in zip(sounds[chosen], holds, strict=True):
            note = wave[: hold + len(fade)] * np.float32((sound["velocity"] / 127) ** 2)
            note[hold:] *= fade
            target = samples[int(sound["start"] * RATE) :][: len(note)]
            target += note[: len(target)]
    return samples


def _tone(timbre: _Timbre, pitch: int, length: int) -> np.ndarray:
    seconds = np.arange(length) / RATE
    hertz = 440 * 2 ** ((pitch - 69) / 12)
    cycles = hertz * seconds
    if timbre.vibrato:
        rate = 2 * np.pi * (5 + pitch % 7 / 10)  # voices that waver in step sound mechanical
        cycles += hertz * timbre.vibrato / rate * np.sin(rate * seconds) * np.minimum(2 * seconds, 1)
    phase, time = (2 * np.pi * (cycles % 1)).astype(np.float32), seconds.astype(np.float32)
    decay = timbre.decay * 2 ** ((pitch - 60) / 30)
    wave = np.zeros(length, np.float32)
    for harmonic, level in enumerate(timbre.partials, 1):
        if level and harmonic * hertz < 0.45 * RATE:
            envelope = np.exp(np.maximum(-decay * harmonic**0.7 * time, -20))
            wave += level / (1 + (harmonic * hertz / 4000) ** 2) * envelope * np.sin(harmonic * phase)
    return wave * np.minimum(time / timbre.attack, 1)


def _hit(key: int) -> np.ndarray:
    drum = next((drum for drum in _KIT if key in drum.keys), _BLOCK)
    time = np.arange(int(6 * drum.seconds * RATE)) / RATE
    spectrum = np.fft.rfft(np.random.default_rng(key).standard_normal(len(time)))
    noise = np.fft.irfft(spectrum * np.minimum(np.fft.rfftfreq(len(time), 1 / RATE) / drum.above, 1) ** 3, len(time))
    skin = np.sin(2 * np.pi * drum.hertz * (time + 0.02 * (1 - np.exp(-time / 0.02))))  # starts an octave up
    return ((drum.skin * skin + drum.noise * noise) * np.exp(-time / drum.seconds)).astype(np.float32)
