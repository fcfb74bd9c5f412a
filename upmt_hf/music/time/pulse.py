"""Hearing the beat in notes that ignore their file's grid. Times are seconds.

A beat is judged by the log-likelihood of the onsets in it: they should fall on its halves and quarters or on its
thirds, and the weighty ones on the beat itself.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MIN_ONSETS = 12

_TOGETHER = 0.035  # notes this close are one chord
_FRAME = 1 / 80
_SLACK = 0.022  # how far from its place a played note usually lands
_SHORTEST, _LONGEST, _USUAL = 0.3, 1.35, 0.52  # beat lengths
_UNUSUAL_COST = 0.6  # for each onset, at twice or half the usual length
_CHANGE_COST = 600.0  # times the squared log ratio of neighbouring beats
_STEADY = 0.6  # mean cosine of the onsets' phases on an even pulse
_ON_TIME = 4.0  # log-odds of an onset on the grid against one between its places
_SUDDEN = 0.12  # the log ratio past which a change costs in proportion only, so that a fermata stays possible
_SUGGESTED, _SAME_LENGTH = 0.5, 0.005  # log-odds an onset for a length that the file suggests, and within what share
_BEAT_LENGTHS = 64  # that are tried for a drifting beat
_SPECTRUM_RATE, _FASTEST_PULSE = 64, 16  # a second
_PULSE_TOLERANCES = (0.3, 0.2, 0.15)  # of a pulse, in each round of fitting it

# What an onset's weight gains from the log of its notes, of their length and of the gaps around it, and from velocity.
_FULL, _LONG, _GAP_AFTER, _GAP_BEFORE, _LOUD = 0.8, 1.3, 1.2, 0.6, 0.03
_HEARD_GAPS, _HEARD_LENGTHS, _EDGE_GAP = (0.05, 1), (0.05, 2), 0.5
_BASS_REACH, _WEIGHT_REACH = 3, 5  # onsets on each side among which one is the lowest, and against which it is weighed
_HEAVIEST = 2.5

# For judging the file's grid.
_SHIFTS = 48  # of a quarter note
_GRID_SLACK = 0.035  # quarter notes
_WEIGHT_SHARE = 0.4  # how much more than once an onset counts, for each unit of its weight
_LEAST_FIT, _SHARE_OF_BEST = 0.4, 0.6

# Ways to divide a beat: (place in the beat, share of onsets there, how much their weight counts).
_DUPLE = ((0, 0.45, 1.3), (1 / 2, 0.3, 0.4), (1 / 4, 0.11, 0.0), (3 / 4, 0.14, 0.0))
_TRIPLE = ((0, 0.45, 1.3), (1 / 3, 0.1, 0.0), (2 / 3, 0.2, 0.0))
_SHUFFLE = ((0, 0.4, 1.3), (1 / 2, 0.25, 0.4), (1 / 3, 0.07, 0.0), (5 / 6, 0.09, 0.0))
_COMPOUND = (
    (0, 0.4, 1.3),
    (1 / 3, 0.2, 0.25),
    (2 / 3, 0.25, 0.25),
    (1 / 6, 0.04, 0),
    (1 / 2, 0.05, 0),
    (5 / 6, 0.06, 0),
)


@dataclass(frozen=True, eq=False)
class Onsets:
    """The moments at which notes start.

    Attributes:
        times: Increasing.
        weights: Rough log-odds that each is on a beat, from how full, long, low, loud and isolated it is.
    """

    times: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, starts: np.ndarray, ends: np.ndarray, pitches: np.ndarray, velocities: np.ndarray) -> Self:
        """Gather notes, in order of start, into chords."""
        first = np.flatnonzero(np.diff(starts, prepend=-np.inf) > _TOGETHER)
        sizes = np.diff(first, append=len(starts))
        times = np.add.reduceat(starts, first) / sizes
        gaps = np.log(np.diff(times, prepend=times[0] - _EDGE_GAP, append=times[-1] + _EDGE_GAP).clip(*_HEARD_GAPS))
        lengths = np.log(np.maximum.reduceat(ends - starts, first).clip(*_HEARD_LENGTHS))
        weights = _FULL * np.log(sizes) + _LONG * lengths + _GAP_AFTER * gaps[1:] + _GAP_BEFORE * gaps[:-1]
        weights += _LOUD * np.maximum.reduceat(velocities, first)
        lowest = np.minimum.reduceat(pitches, first)
        around = sliding_window_view(np.pad(lowest, _BASS_REACH, mode="edge"), 2 * _BASS_REACH + 1)
        weights += lowest < np.delete(around, _BASS_REACH, axis=1).min(axis=1)
        return cls(times, (weights - _smooth(weights, _WEIGHT_REACH)).clip(-_HEAVIEST, _HEAVIEST))


def is_in_time(onsets: Onsets, quarters: np.ndarray) -> bool:
    """Whether a grid explains the onsets, given where in its bars they fall, about as well as any shift of it does."""
    shifts = np.arange(_SHIFTS) / _SHIFTS
    folded = np.bincount(np.rint(quarters * _SHIFTS).astype(int) % _SHIFTS, 1 + _WEIGHT_SHARE * onsets.weights, _SHIFTS)
    distances = (shifts[:, None] - shifts + 0.5) % 1 - 0.5
    near = np.exp(-0.5 * (distances / _GRID_SLACK) ** 2) @ folded
    near = near / near.mean() - 1
    duple, triple = (
        sum(share * np.roll(near, -round(_SHIFTS * place)) for place, share, _ in way) for way in (_DUPLE, _TRIPLE)
    )
    fits = np.maximum(duple, triple)
    return bool(fits[0] > _LEAST_FIT and fits[0] > _SHARE_OF_BEST * fits.max())


def steady_beats(onsets: Onsets, compound: bool, likely: np.ndarray) -> np.ndarray | None:
    """Evenly spaced beats that span the onsets, or None if the tempo is not that strict.

    Args:
        onsets: The onsets.
        compound: Whether a beat is three eighths.
        likely: Beat lengths that the file suggests.
    """
    lattice = _lattice(onsets.times)
    if lattice is None:
        return None
    origin, pulse = lattice
    evidence, (first, last) = _Evidence(onsets, compound), onsets.times[[0, -1]]
    best, best_score = None, -np.inf
    for pulses in range(int(_SHORTEST / pulse) + 1, int(_LONGEST / pulse) + 1):
        length = pulses * pulse
        starts = origin + pulse * np.arange((first - origin) // pulse - pulses, (last - origin) // pulse + 2 * pulses)
        scores = np.bincount(np.arange(len(starts)) % pulses, evidence.fit(starts, np.array(length)))
        score = scores.max() + _SUGGESTED * len(onsets.times) * np.isclose(length, likely, rtol=_SAME_LENGTH).any()
        if score > best_score:
            best, best_score = starts[scores.argmax() :: pulses], score
    return best


def drifting_beats(onsets: Onsets, compound: bool) -> np.ndarray:
    """The likeliest beats whose tempo changes gradually (Viterbi over each beat's end and length)."""
    evidence = _Evidence(onsets, compound)
    spans = np.unique(np.geomspace(_SHORTEST / _FRAME, _LONGEST / _FRAME, _BEAT_LENGTHS).round().astype(int))
    kinds, lengths = np.arange(len(spans)), spans * _FRAME
    ratios = np.abs(np.log(spans[:, None] / spans))
    changes = (_CHANGE_COST * ratios * np.minimum(ratios, _SUDDEN)).astype(np.float32)
    origin = onsets.times[0] - 2 * _LONGEST
    frames = int((onsets.times[-1] + 2 * _LONGEST - origin) / _FRAME)

    # opening[f, k]: the best total before a beat of length k that starts at frame f.
    opening = np.zeros((frames + spans[0], len(spans)), np.float32)

    def closing(ends: np.ndarray) -> np.ndarray:
        starts = ends[:, None] - spans
        return (opening[starts, kinds] + evidence.fit(origin + starts * _FRAME, lengths)).astype(np.float32)

    chosen = np.zeros(opening.shape, np.int8)
    for block in range(spans[-1], frames, spans[0]):  # no beat both starts and ends inside a block
        ends = np.arange(block, block + spans[0])
        totals = closing(ends)[:, None, :] - changes
        chosen[ends] = best = totals.argmax(axis=2)
        opening[ends] = np.take_along_axis(totals, best[..., None], axis=2)[..., 0]

    ends = np.arange(frames - spans[-1], frames)
    place, kind = divmod(int(closing(ends).argmax()), len(spans))
    beats = [ends[place]]
    while beats[-1] >= spans[-1]:
        beats.append(beats[-1] - spans[kind])
        kind = chosen[beats[-1], kind]
    return origin + np.array(beats[::-1]) * _FRAME


class _Evidence:
    """The onsets as curves over time, from which any beat's likelihood is read off."""

    _RATE = 250  # frames a second

    def __init__(self, onsets: Onsets, compound: bool) -> None:
        self.ways = (_COMPOUND,) if compound else (_DUPLE, _TRIPLE, _SHUFFLE)
        self.origin = onsets.times[0] - 1
        frames = np.rint((onsets.times - self.origin) * self._RATE).astype(int)
        reach = round(2 * _SLACK * self._RATE)
        bump = 1 - np.linspace(-1, 1, 2 * reach + 1) ** 2
        self.presence, self.weight = (
            np.convolve(np.bincount(frames, values, frames[-1] + self._RATE), bump, "same")
            for values in (None, onsets.weights)
        )

    def fit(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The score of beats with these starts and lengths, each divided in the way that suits it best."""
        reward = _ON_TIME + np.log(lengths) - _UNUSUAL_COST * np.log2(lengths / _USUAL) ** 4
        scores = np.zeros((len(self.ways), *starts.shape))
        for score, way in zip(scores, self.ways, strict=True):
            for place, share, stress in way:
                frames = ((starts - self.origin + place * lengths) * self._RATE + 0.5).astype(int)
                score += self.presence.take(frames, mode="clip") * (reward + np.log(share))
                if stress:
                    score += self.weight.take(frames, mode="clip") * stress
        return scores.max(axis=0)


def _lattice(times: np.ndarray) -> tuple[float, float] | None:
    """The origin and spacing of one even pulse on which most onsets lie, from the peak of their spectrum."""
    train = np.bincount(np.rint((times - times[0]) * _SPECTRUM_RATE).astype(int))
    size = 1 << (4 * max(len(train), _SPECTRUM_RATE)).bit_length()
    frequencies = np.fft.rfftfreq(size, 1 / _SPECTRUM_RATE)
    strengths = np.abs(np.fft.rfft(train, size)) * ((frequencies > 1 / _LONGEST) & (frequencies < _FASTEST_PULSE))
    pulse = 1 / frequencies[strengths.argmax()]
    origin = np.angle(np.exp(2j * np.pi * times / pulse).sum()) / (2 * np.pi) * pulse
    for tolerance in _PULSE_TOLERANCES:
        places = (times - origin) / pulse
        numbers = np.rint(places)
        close = np.abs(places - numbers) < tolerance
        if len(np.unique(numbers[close])) < 2:
            return None
        pulse, origin = np.polyfit(numbers[close], times[close], 1)
    steadiness = np.cos(2 * np.pi * (times - origin) / pulse).mean()
    return (origin, pulse) if steadiness > _STEADY else None


def _smooth(values: np.ndarray, reach: int) -> np.ndarray:
    """The mean of each value's neighbourhood."""
    window = np.hanning(2 * reach + 1)
    return (np.convolve(values, window) / np.convolve(np.ones(len(values)), window).clip(1e-9))[reach:-reach]
