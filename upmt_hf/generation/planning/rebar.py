"""A hook's rhythm in another metre and at another speed, with its downbeat notes on downbeats."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from upmt_hf.theory.indexing import strictly_increasing
from upmt_hf.theory.metre import STEPS, Metre, bar_length, beat_length, is_compound

_SIXTEENTH = STEPS // 4
_SLOWEST, _FASTEST = 2.7, 0.37  # times the written note values
# Shares of a group before and after, by its beats before and after. One beat is drawn out: the first,
# or of three the last.
_EVEN = ((0.0, 1.0), (0.0, 1.0))
_WARPS = {
    (2, 3): [((0, 1 / 2, 1), (0, 2 / 3, 1))],
    (3, 2): [((0, 1 / 3, 1), (0, 1 / 2, 1)), ((0, 2 / 3, 1), (0, 1 / 2, 1))],
}


class Group(NamedTuple):
    """A heavy beat and the light ones after it, which recur: its `length` in steps, in 2 or 3 `beats`, or 1 if odd."""

    length: int
    beats: int


def groups(metre: Metre) -> list[Group]:
    """The ways to hear a metre, the plainest first."""
    bar, count = bar_length(metre), metre[0]
    if is_compound(metre):
        return [Group(beat_length(metre), 3)]
    if count == 3:
        return [Group(bar, 3)]
    if count in (1, 2, 4, 8) and bar >= STEPS:
        return [Group(length, 2) for length in (2 * STEPS, 4 * STEPS, STEPS) if length <= 2 * bar]
    return [Group(bar, 1)]


def rebarred(times: np.ndarray, source: Metre, target: Metre) -> Iterator[np.ndarray]:
    """Each way to lay out some rising times, in steps from a bar line, in the target metre.

    Ways that would need notes finer than the grid are left out, unless there is no other.
    """
    ways: dict[bytes, np.ndarray] = {}
    for old in groups(source):
        for new in groups(target):
            if _FASTEST <= new.length / old.length <= _SLOWEST:
                ways |= {exact.tobytes(): exact for exact in _warped(times, old, new)}
    playable = [way for way in ways.values() if _is_plain(way[:-1], times[:-1])]
    for way in playable or [_on_sixteenths(_warped(times, groups(source)[0], groups(target)[0])[0])]:
        yield np.rint(way).astype(int)


def _warped(times: np.ndarray, old: Group, new: Group) -> list[np.ndarray]:
    whole, part = np.divmod(times / old.length, 1)
    warps = _WARPS.get((old.beats, new.beats), [_EVEN])
    return [((whole + np.interp(part, *warp)) * new.length).round(6) for warp in warps]


def _is_plain(onsets: np.ndarray, written: np.ndarray) -> bool:
    """Whether onsets lie on the grid, with no gap under a sixteenth that the favorite does not have."""
    return bool((onsets % 1 == 0).all() and (np.diff(onsets) >= np.minimum(np.diff(written), _SIXTEENTH)).all())


def _on_sixteenths(times: np.ndarray) -> np.ndarray:
    return strictly_increasing(np.rint(times / _SIXTEENTH)) * _SIXTEENTH
