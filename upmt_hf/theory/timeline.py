"""A value that changes now and then, such as the chord or the key."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Timeline:
    """Whole numbers, each of which holds until the next. The first also holds before its start, the last for ever.

    Attributes:
        starts: In steps, strictly increasing; at least one.
        values: The value from each start on.
    """

    starts: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, starts: np.ndarray | Sequence[int], values: np.ndarray | Sequence[int]) -> Self:
        """A timeline without the entries that change nothing. Of entries with the same start, the last counts."""
        starts, values = np.asarray(starts, int), np.asarray(values, int)
        lasts = np.append(np.diff(starts) > 0, True)
        starts, values = starts[lasts], values[lasts]
        changes = np.append(True, np.diff(values) != 0)
        return cls(starts[changes], values[changes])

    @classmethod
    def constant(cls, value: int) -> Self:
        """One value throughout."""
        return cls.of([0], [value])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Timeline):
            return NotImplemented
        steps = np.append(self.starts, other.starts)
        return np.array_equal(self.at(steps), other.at(steps))

    def at(self, steps: np.ndarray | int) -> np.ndarray:
        """The value in force at each step."""
        return self.values[np.maximum(np.searchsorted(self.starts, steps, side="right") - 1, 0)]

    def spans(self, start: int, end: int) -> list[tuple[int, int, int]]:
        """The (start, end, value) of each stretch between two steps."""
        changes = self.starts[1:]
        inside = changes[np.searchsorted(changes, start, side="right") : np.searchsorted(changes, end)]
        edges = [int(start), *inside.tolist(), int(end)]
        return list(zip(edges, edges[1:], self.at(np.array(edges)).tolist(), strict=False))

    def overlaid(self, other: "Timeline", start: int, end: int) -> Self:
        """This timeline with the values of `other` from step `start` up to `end`."""
        steps = np.unique(np.concatenate([self.starts, other.starts, [min(start - 1, self.starts[0]), start, end]]))
        return self.of(steps, np.where((steps >= start) & (steps < end), other.at(steps), self.at(steps)))
