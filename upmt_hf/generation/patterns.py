"""The favorites' interval patterns, and what each is worth."""

from collections import Counter

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.form import windows
from upmt_hf.music.structure.hooks import SHORTEST_HOOK, SPEEDS, Hook, pattern_places

DEPTH = SHORTEST_HOOK - 1  # intervals in the longest pattern
WIDEST = 24  # semitones; no pattern holds a wider interval
MOST_PATTERNS = 500  # of full depth, shared among the favorites: bounds the time that a long favorite takes
# Nats for a note that continues a pattern to each length. They add up, so unbroken passages win.
GAINS = [0, 0, 0, 0, 11, 5.5, 0, 0]
RETURNING_GAIN = 1.0  # for a full pattern that the favorite repeats
WORN_LENGTH = 4  # intervals by which a pattern is known again


class Patterns:
    """The favorites' interval patterns as an Aho-Corasick automaton. A state is the longest that a melody ends with.

    Attributes:
        parents: Each state without its last interval. State 0 is the empty pattern, and states grow in length.
        suffixes: Each state without its first interval.
        endings: Each state's last `WORN_LENGTH` intervals, or state 0 if it is shorter.
        intervals: Each state's last interval.
        levels: The states of each length from 1.
        moves: (states, 2 * WIDEST + 3) the next state by interval, the outer columns being for wider ones.
        gains: (states, DEPTH + 1) the gain of each state's suffix of each length.
        owners: (states, favorites) True where a favorite has the pattern.
        rhythms: (n, DEPTH) the gaps in which the returning patterns appear, at every speed.
        rhythm_states: (n,) the state of each.
    """

    def __init__(self, favorites: list[Lead], hooks: list[list[Hook]]) -> None:
        kept: list[set[tuple[int, ...]]] = []
        timed: set[tuple[tuple[int, ...], tuple[float, ...]]] = set()
        for favorite, own_hooks in zip(favorites, hooks, strict=True):
            kept.append(set())
            places = pattern_places(favorite.pitches, DEPTH + 1)
            in_hooks = {start for hook in own_hooks for start in hook.notes[:-DEPTH]}
            counts = Counter({p: len(s) + len(in_hooks.intersection(s)) for p, s in places.items()})
            for pattern, count in counts.most_common(MOST_PATTERNS // len(favorites)):
                if max(map(abs, pattern)) <= WIDEST:
                    kept[-1].add(pattern)
                    for gaps in windows(favorite.gaps, DEPTH)[places[pattern][:16]] if count > 1 else []:
                        timed.update((pattern, tuple(gaps * speed)) for speed in SPEEDS)
        parts = [{p[start:stop] for p in own for stop in range(DEPTH + 1) for start in range(stop)} for own in kept]
        patterns = [(), *sorted(set().union(*parts), key=lambda pattern: (len(pattern), pattern))]
        state = {pattern: index for index, pattern in enumerate(patterns)}
        # A drone or a long trill is in any song, and would sound stuck.
        lively = np.array([len({0, *np.cumsum(pattern).tolist()}) > 1 + (len(pattern) > 5) for pattern in patterns])
        returning = np.isin(np.arange(len(patterns)), [state[pattern] for pattern, _ in timed])

        self.parents = np.array([state[pattern[:-1]] for pattern in patterns])
        self.suffixes = np.array([state[pattern[1:]] for pattern in patterns])
        self.endings = np.array([state[p[-WORN_LENGTH:]] * (len(p) >= WORN_LENGTH) for p in patterns])
        self.owners = np.array([[pattern in own for own in parts] for pattern in patterns])
        self.intervals = np.array([0, *(pattern[-1] for pattern in patterns[1:])])
        edges = np.searchsorted([len(pattern) for pattern in patterns], np.arange(1, DEPTH + 2))
        self.levels = [slice(*edges[index : index + 2].tolist()) for index in range(DEPTH)]
        self.moves = np.zeros((len(patterns), 2 * WIDEST + 3), int)
        self.gains = np.zeros((len(patterns), DEPTH + 1), np.float32)
        for length, level in enumerate(self.levels, 1):
            self.moves[self.parents[level], _columns(self.intervals[level])] = np.arange(level.start, level.stop)
            self.moves[level] = self.moves[self.suffixes[level]]
            self.gains[level] = self.gains[self.suffixes[level]]
            self.gains[level, length] = lively[level] * (GAINS[length] + RETURNING_GAIN * returning[level])
        self.gains[~lively] = 0
        ordered = sorted(pair for pair in timed if lively[state[pair[0]]])
        self.rhythms = np.array([gaps for _, gaps in ordered], np.float32).reshape(-1, DEPTH)
        self.rhythm_states = np.array([state[pattern] for pattern, _ in ordered], int)

    def after(self, states: np.ndarray, intervals: np.ndarray) -> np.ndarray:
        """The states one interval later."""
        return self.moves[states, _columns(intervals)]

    def reached(self, intervals: np.ndarray) -> np.ndarray:
        """The state after each row of intervals."""
        states = np.zeros(len(intervals), int)
        for columns in _columns(intervals).T:
            states = self.moves[states, columns]
        return states


def _columns(intervals: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(intervals, -WIDEST - 1), WIDEST + 1) + WIDEST + 1
