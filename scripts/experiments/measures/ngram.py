"""An interval n-gram: a judge of melodies that takes no part in the search."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

INTERVALS = 255  # from -127 to 127 semitones
ORDER = 5
DISCOUNT = 0.9


class IntervalNgram:
    """Predicts an interval from the `order - 1` before it, with interpolated Kneser-Ney smoothing.

    Args:
        melodies: Arrays of pitches. Each counts a pattern once, or a repeated chorus would pass for a rule.
        order: Intervals in the longest pattern.
    """

    def __init__(self, melodies: Iterable[np.ndarray], order: int = ORDER) -> None:
        self.order = order
        counts: Counter[tuple[int, ...]] = Counter()
        for melody in melodies:
            steps = np.diff(melody).tolist()
            counts.update(set(zip(*(steps[start:] for start in range(order)), strict=False)))
        self.following: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        for _ in range(order):
            for pattern, count in counts.items():
                self.following[pattern[:-1]][pattern[-1]] = count
            counts = Counter(pattern[1:] for pattern in counts)  # shorter patterns count the contexts that they end
        self.totals = {context: seen.total() for context, seen in self.following.items()}

    def probability(self, context: tuple[int, ...], step: int) -> float:
        """The chance of an interval after the intervals of `context`."""
        chance = 1 / INTERVALS
        for start in range(len(context), -1, -1):
            if seen := self.following.get(context[start:]):
                chance = (max(seen[step] - DISCOUNT, 0) + DISCOUNT * len(seen) * chance) / self.totals[context[start:]]
        return chance

    def loss(self, melodies: Iterable[np.ndarray]) -> float:
        """The mean negative log-probability, in nats, of each pitch but a melody's first."""
        losses = []
        for melody in melodies:
            steps = tuple(np.diff(melody).tolist())
            for index, step in enumerate(steps):
                losses.append(-math.log(self.probability(steps[max(index + 1 - self.order, 0) : index], step)))
        return float(np.mean(losses))
