"""From a performance to finished blocks: the melody in front of the rest, in a room, and never clipping.

Levels are set from a few excerpts, so that the opening can sound before the rest has been played.
"""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cache

import numpy as np

from upmt_hf.render.sound.performance import BLOCK, RATE, Blocks, Performance

MELODY_LEAD = (5.0, 10.0)  # the decibels between which it lies above everything else, in a typical moment
PEAK = 0.89  # one decibel under full scale

_EXCERPT = 2 * BLOCK / RATE  # seconds
_TYPICAL_SHARES = (0.3, 0.7)  # how far up the melody's stretches, by loudness, the typical excerpts lie
_MOMENT = RATE // 10  # samples
_SOUNDING = 1e-3  # of a part's power in its loudest moment
_LOUDEST = 0.2  # the root mean square of a block, or sustained songs would be far louder than plucked ones
_MOST_BOOST = 3.0  # of a faint backing's amplitude

_ROOM = 6 * RATE // 5  # samples of reverberation
_ROOM_LEVEL = 0.28  # of the echoes' amplitude against the direct sound's
_FIRST_ECHO = 0.018  # seconds
_ROOM_BANDS = ((160, 700, 1.5), (700, 2500, 1.2), (2500, 6000, 0.7))  # hertz from and to, and seconds to fall 60 dB

_LIMITER_FRAME = 128  # samples, which the limiter looks ahead
_LIMITER_RECOVERY = 1.0 * _LIMITER_FRAME / RATE  # nepers a frame

Synthesizer = Callable[[Performance, int], Blocks]  # plays so many blocks of a performance


@dataclass(frozen=True)
class Gains:
    """What the two parts' amplitudes are multiplied by."""

    melody: float
    rest: float


def set_gains(performance: Performance, synthesizer: Synthesizer) -> Gains:
    """Balance the parts on typical excerpts, and make the loudest one as loud as it may be."""
    excerpts = _excerpts(performance.sounds)
    count = int(np.ceil(excerpts.sounds["end"].max() * RATE / BLOCK))
    melody, rest = map(np.hstack, zip(*_parts(excerpts, synthesizer, count), strict=True))
    balance = _balance(melody, rest)
    both = melody + balance * rest
    loudest = max(_powers(both).reshape(count, -1).mean(axis=1)) ** 0.5
    level = 1 / (max(float(np.abs(both).max()) / PEAK, float(loudest) / _LOUDEST) or 1)
    return Gains(level, level * balance)


def mixed(performance: Performance, synthesizer: Synthesizer, gains: Gains, count: int) -> Blocks:
    """The first `count` blocks of a performance, ready to be heard."""
    with closing(_parts(performance, synthesizer, count)) as parts:
        yield from _limited(_in_room(gains.melody * melody + gains.rest * rest for melody, rest in parts))


def _parts(performance: Performance, synthesizer: Synthesizer, count: int) -> Generator[list[np.ndarray], None, None]:
    """Each block of the melody with that of the rest.

    The two are played side by side and one block ahead, so a second core starts FluidSynth and keeps an encoder fed.
    """
    is_melody = performance.sounds["melody"]
    melody, rest = (
        synthesizer(part, count) if len(part.sounds) else _silence(count)
        for part in (performance.only(is_melody), performance.only(~is_melody))
    )
    with closing(melody), closing(rest), ThreadPoolExecutor(2) as players:
        coming = players.map(next, (melody, rest))
        for number in range(1, count + 1):
            blocks = list(coming)
            if number < count:
                coming = players.map(next, (melody, rest))
            yield blocks


def _silence(count: int) -> Blocks:
    return (np.zeros((2, BLOCK), np.float32) for _ in range(count))


def _excerpts(sounds: np.ndarray) -> Performance:
    """The song's loudest stretch and two typical ones of its melody, one after another and without bends."""
    stretches = (sounds["start"] // _EXCERPT).astype(int)
    power = np.bincount(stretches, sounds["velocity"] ** 4.0)  # General MIDI's amplitude is the velocity squared
    sung = np.unique(stretches[sounds["melody"]])
    sung = sung[np.argsort(power[sung])]
    chosen = np.unique([power.argmax(), *(sung[int(share * len(sung))] for share in _TYPICAL_SHARES)])
    inside = np.isin(stretches, chosen)
    excerpts, places = sounds[inside], np.searchsorted(chosen, stretches[inside])
    earlier = (stretches[inside] - places) * _EXCERPT
    excerpts["start"] -= earlier
    excerpts["end"] = np.minimum(excerpts["end"] - earlier, (places + 1) * _EXCERPT)
    excerpts["key"] = excerpts["pitch"]
    return Performance(excerpts)


def _balance(melody: np.ndarray, rest: np.ndarray) -> float:
    """What to scale the rest by, so that the melody leads it by `MELODY_LEAD`."""
    tune, others = _powers(melody), _powers(rest)
    together = (tune > _SOUNDING * tune.max()) & (others > _SOUNDING * others.max())
    if not together.any():
        return 1.0
    lead = 10 * np.log10(np.median(tune[together] / others[together]))
    return min(float(10 ** ((lead - np.clip(lead, *MELODY_LEAD)) / 20)), _MOST_BOOST)


def _powers(samples: np.ndarray) -> np.ndarray:
    """The mean square of each moment."""
    return np.square(samples).reshape(2, -1, _MOMENT).mean(axis=(0, 2))


@cache
def _room_response() -> np.ndarray:
    """The spectrum of a room's echoes, for each ear its own: noise whose high bands die first."""
    time, hertz = np.arange(_ROOM) / RATE, np.fft.rfftfreq(_ROOM, 1 / RATE)
    noise = np.fft.rfft(np.random.default_rng(0).standard_normal((2, _ROOM), np.float32))
    echoes = np.zeros((2, _ROOM), np.float32)
    for low, high, seconds in _ROOM_BANDS:
        echoes += np.fft.irfft(noise * ((hertz >= low) & (hertz < high))) * 1000 ** (-time / seconds)
    echoes *= np.clip(time / _FIRST_ECHO - 1, 0, 1)
    response = np.fft.rfft(echoes, BLOCK + _ROOM)
    lowest_band = np.searchsorted(np.fft.rfftfreq(BLOCK + _ROOM, 1 / RATE), _ROOM_BANDS[0][:2])
    return response * np.float32(_ROOM_LEVEL / np.sqrt(np.square(np.abs(response[:, slice(*lowest_band)])).mean()))


def _in_room(blocks: Blocks) -> Blocks:
    """Add reverberation, by overlap-add convolution."""
    ringing: np.ndarray = np.zeros((2, _ROOM), np.float32)
    for dry in blocks:
        wet = np.fft.irfft(np.fft.rfft(dry.mean(axis=0), BLOCK + _ROOM) * _room_response())
        wet[:, :_ROOM] += ringing
        ringing = wet[:, BLOCK:]
        yield dry + wet[:, :BLOCK]


def _limited(blocks: Blocks) -> Blocks:
    """Turn the sound down smoothly wherever it would pass `PEAK`. It comes out one limiter's frame late."""
    held, last_cut = np.zeros((2, _LIMITER_FRAME), np.float32), 0.0
    edges = np.arange(0, BLOCK + 1, _LIMITER_FRAME)
    recovery = np.arange(len(edges)) * _LIMITER_RECOVERY
    for block in blocks:
        samples = np.hstack([held, block])
        peaks = np.abs(samples).max(axis=0).reshape(-1, _LIMITER_FRAME).max(axis=1)
        needed = np.log(np.maximum(peaks / PEAK, 1))  # nepers
        # The cut at an edge serves the frames on both of its sides, and wears off slowly.
        cuts = np.append(last_cut, np.maximum(needed[:-1], needed[1:]))
        cuts = np.maximum.accumulate(cuts + recovery) - recovery
        held, last_cut, samples = samples[:, BLOCK:], cuts[-1], samples[:, :BLOCK]
        if cuts.any():
            samples *= np.interp(np.arange(BLOCK), edges, np.exp(-cuts))
        yield samples
