"""A value that changes now and then, such as the chord or the key."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from upmt_hf.theory.indexing import latest


@dataclass(frozen=True, eq=False)
class Timeline:
    """Whole numbers, each of which holds until the next. The first also holds before its start, the last for ever.

    Attributes:
        starts: In steps, or in a file's ticks; strictly increasing; at least one.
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
        return self.values[latest(self.starts, steps)]

    def spans(self, start: int, end: int) -> list[tuple[int, int, int]]:
        """The (start, end, value) of each stretch between two steps."""
        changes = self.starts[1:]
        inside = changes[np.searchsorted(changes, start, side="right") : np.searchsorted(changes, end)]
        edges = [int(start), *inside.tolist(), int(end)]
        return list(zip(edges, edges[1:], self.at(np.array(edges)).tolist(), strict=False))
