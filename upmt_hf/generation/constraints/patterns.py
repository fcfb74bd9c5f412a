"""The favorites' patterns: how each goes on, and where a melody follows one for too long."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from upmt_hf.music.structure.hooks import LONGEST_COPY, SHORTEST_HOOK

LONGEST_CONTEXT = 3  # intervals that show which pattern has begun
LONGEST_BORROWING = SHORTEST_HOOK - 1  # notes in a written line; more would be a quote that nobody planned


class Patterns:
    """The runs of intervals in some tunes, which are given as pitches."""

    def __init__(self, tunes: Sequence[np.ndarray]) -> None:
        self._sequels: dict[tuple[int, ...], set[int]] = defaultdict(set)
        for steps in (np.diff(tune).tolist() for tune in tunes):
            for length in (*range(1, LONGEST_CONTEXT + 1), LONGEST_BORROWING - 1, LONGEST_COPY - 1):
                for stop in range(length, len(steps)):
                    self._sequels[tuple(steps[stop - length : stop])].add(steps[stop])

    def sequels(self, steps: list[int]) -> dict[int, int]:
        """Each interval that goes on with a pattern, and how many of these steps that pattern has matched."""
        lengths = range(1, min(len(steps), LONGEST_CONTEXT) + 1)
        return {sequel: length for length in lengths for sequel in self._sequels.get(tuple(steps[-length:]), ())}

    def past_limit(self, steps: list[int], limit: int) -> set[int]:
        """The intervals after these that would copy more notes than `LONGEST_BORROWING` or `LONGEST_COPY`."""
        run = tuple(steps[1 - limit :])
        return self._sequels.get(run, set()) if len(run) == limit - 1 else set()

    def overlong_copies(self, pitches: np.ndarray) -> Iterator[range]:
        """Each run of notes that is one longer than the limit. The caller may change `pitches` as it goes."""
        steps = np.diff(pitches).tolist()
        for last in range(LONGEST_COPY - 1, len(steps)):
            first = last + 1 - LONGEST_COPY
            if steps[last] in self.past_limit(steps[first:last], LONGEST_COPY):
                yield range(first, last + 2)
                steps[first : last + 2] = np.diff(pitches[first : last + 3]).tolist()
