"""The favorites' patterns: how each goes on, and where a melody follows one for too long."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from upmt_hf.music.structure.hooks import LONGEST_COPY, SHORTEST_HOOK

LONGEST_CONTEXT = 3  # events that show which pattern has begun
LONGEST_BORROWING = SHORTEST_HOOK - 1  # notes in a written line; more would be a quote that nobody planned


class Patterns:
    """The runs of events, such as intervals or gaps, in some sequences."""

    def __init__(self, sequences: Sequence[np.ndarray]) -> None:
        self._sequels: dict[tuple[int, ...], set[int]] = defaultdict(set)
        for events in (sequence.tolist() for sequence in sequences):
            for length in (*range(1, LONGEST_CONTEXT + 1), LONGEST_BORROWING - 1, LONGEST_COPY - 1):
                for stop in range(length, len(events)):
                    self._sequels[tuple(events[stop - length : stop])].add(events[stop])

    def sequels(self, events: list[int]) -> dict[int, int]:
        """Each event that goes on with a pattern, and how many of these events that pattern has matched."""
        lengths = range(1, min(len(events), LONGEST_CONTEXT) + 1)
        return {sequel: length for length in lengths for sequel in self._sequels.get(tuple(events[-length:]), ())}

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
