"""Musical time: the grid's step, and the length and beat of a bar."""

from typing import TypeVar

import numpy as np

STEPS = 12  # grid steps in a quarter note, which holds both sixteenths and triplets
COMMON_TIME = (4, 4)

Metre = tuple[int, int]  # numerator and denominator
_Count = TypeVar("_Count", int, np.ndarray)


def bar_length(metre: tuple[_Count, _Count]) -> _Count:
    """The steps in a bar, at least one. Like the functions below, it also takes a pair of arrays."""
    count, unit = metre
    steps = 4 * STEPS * count // unit
    return steps + (steps == 0)


def is_compound(metre: tuple[_Count, _Count]) -> bool | np.ndarray:
    """Whether the beat is three of the written units, as in 6/8, 9/8, 6/4 and a one-beat bar of 3/8."""
    count, unit = metre
    return (count % 3 == 0) & ((count > 3) | (unit >= 8))


def beat_length(metre: tuple[_Count, _Count]) -> _Count:
    """The steps in a beat: a quarter note in 4/4, a dotted quarter in 6/8."""
    return bar_length((1 + 2 * is_compound(metre), metre[1]))  # type: ignore[arg-type]
