"""The built-in synthesizer's drum kit: each drum is a skin and a burst of noise."""

from functools import cache
from typing import NamedTuple

import numpy as np

from upmt_hf.render.sound.performance import RATE
from upmt_hf.render.sound.tones import band_noise

_RINGS_FOR = 7  # times a drum's `seconds`, by when it has fallen 60 dB
_GLIDE, _GLIDE_SECONDS = 0.6, 0.015  # a struck skin starts this share too high, and settles that fast
_OVERTONE, _OVERTONE_LEVEL = 1.59, 0.3  # a round membrane's second mode
_ONSET = 0.0007  # seconds


class _Drum(NamedTuple):
    hertz: float  # of the skin
    skin: float  # level
    noise: float  # level
    band: tuple[float, float]  # the hertz between which the noise lies
    seconds: float  # to fall by a factor of e
    pan: float = 0


def _tom(hertz: float, pan: float) -> _Drum:
    return _Drum(hertz, 3.0, 0.12, (400, 2500), 0.13, pan)


def _hand_drum(hertz: float) -> _Drum:
    return _Drum(hertz, 1.8, 0.12, (800, 3500), 0.05, -0.3)


# By General MIDI key.
_KIT = {
    (35, 36): _Drum(54, 5.0, 0.12, (800, 4000), 0.055),  # bass drums
    (37,): _Drum(480, 1.2, 0.6, (1200, 5000), 0.012),  # side stick
    (38, 40): _Drum(185, 3.0, 1.4, (700, 5500), 0.055),  # snares
    (39,): _Drum(0, 0, 1.1, (900, 2600), 0.04),  # clap
    (41, 43): _tom(88, -0.35),
    (45, 47): _tom(122, 0),
    (48, 50): _tom(165, 0.35),
    (42, 44): _Drum(0, 0, 0.5, (5500, 11_000), 0.03, 0.3),  # closed hi-hat
    (46,): _Drum(0, 0, 0.3, (6000, 11_000), 0.14, 0.3),  # open hi-hat
    (51, 53, 59): _Drum(0, 0, 0.16, (4500, 10_000), 0.3, -0.25),  # ride
    (49, 52, 55, 57): _Drum(0, 0, 0.45, (3000, 8000), 0.45, 0.2),  # crashes
    (54, 69, 70, 82, 83): _Drum(0, 0, 0.3, (5000, 9000), 0.04, -0.3),  # tambourine and shakers
    (60, 62, 65): _hand_drum(330),
    (61, 63, 64, 66): _hand_drum(215),
    (80, 81): _Drum(4200, 0.25, 0.02, (6000, 11_000), 0.2, -0.3),  # triangle
}
_WOOD_BLOCK = _Drum(750, 0.9, 0.15, (1500, 4000), 0.02, 0.2)


@cache
def hit(key: int) -> tuple[np.ndarray, float]:
    """The sound of a key at full force, and where its drum stands from -1, left, to 1."""
    drum = next((drum for keys, drum in _KIT.items() if key in keys), _WOOD_BLOCK)
    time = np.arange(int(_RINGS_FOR * drum.seconds * RATE)) / RATE
    decay = np.exp(-time / drum.seconds)
    phase = 2 * np.pi * drum.hertz * (time + _GLIDE * _GLIDE_SECONDS * (1 - np.exp(-time / _GLIDE_SECONDS)))
    skin = np.sin(phase) + _OVERTONE_LEVEL * decay * np.sin(_OVERTONE * phase)
    wave = (drum.skin * skin + drum.noise * band_noise(*drum.band, len(time))) * decay * np.minimum(time / _ONSET, 1)
    return wave.astype(np.float32), drum.pan
