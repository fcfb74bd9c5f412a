"""The reward for sounding like the favorite."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from upmt_hf.generation.prompt import PITCHES, NoteProcessor
from upmt_hf.generation.stretches import Past, Stretches
from upmt_hf.music.form import pauses, windows
from upmt_hf.music.lead import Lead
from upmt_hf.music.motifs import SHORTEST_HOOK, SPEEDS, Hook, pattern_places

DEPTH = SHORTEST_HOOK - 1  # intervals in the longest pattern
WIDEST = 24  # semitones; no pattern holds a wider interval
MOST_PATTERNS = 500  # of full depth, shared among the favorites: bounds the time that a long favorite takes
# Nats for a note that continues a pattern to each length. They add up, so unbroken passages win.
GAINS = [0, 0, 0, 0, 9, 5, 0, 0]
RETURNING_GAIN = 2.0  # for a full pattern that the favorite repeats
RHYTHM_GAIN = 22.0  # for such a pattern in its own rhythm
WORN_LENGTH, WORN_SHARE = 4, 0.24  # a pattern that ends in this many used intervals keeps this share of its gain
ACROSS_A_PAUSE = 0.8  # the share of its gain that a pattern keeps when the input pauses inside it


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
        rhythms: (n, DEPTH) the gaps in which the returning patterns appear, at every speed.
        rhythm_states: (n,) the state of each.
    """

    def __init__(self, favorites: list[Lead], hooks: list[list[Hook]]) -> None:
        kept: set[tuple[int, ...]] = set()
        timed: set[tuple[tuple[int, ...], tuple[float, ...]]] = set()
        for favorite, own_hooks in zip(favorites, hooks, strict=True):
            places = pattern_places(favorite.pitches, DEPTH + 1)
            in_hooks = {start for hook in own_hooks for start in hook.notes[:-DEPTH]}
            counts = Counter({p: len(s) + len(in_hooks.intersection(s)) for p, s in places.items()})
            for pattern, count in counts.most_common(MOST_PATTERNS // len(favorites)):
                if max(map(abs, pattern)) <= WIDEST:
                    kept.add(pattern)
                    for gaps in windows(favorite.gaps, DEPTH)[places[pattern][:16]] if count > 1 else []:
                        timed.update((pattern, tuple(gaps * speed)) for speed in SPEEDS)
        parts = {pattern[start:stop] for pattern in kept for stop in range(DEPTH + 1) for start in range(stop)}
        patterns = [(), *sorted(parts, key=lambda pattern: (len(pattern), pattern))]
        state = {pattern: index for index, pattern in enumerate(patterns)}
        # A drone or a long trill is in any song, and would sound stuck.
        lively = np.array([len({0, *np.cumsum(pattern).tolist()}) > 1 + (len(pattern) > 5) for pattern in patterns])
        returning = np.isin(np.arange(len(patterns)), [state[pattern] for pattern, _ in timed])

        self.parents = np.array([state[pattern[:-1]] for pattern in patterns])
        self.suffixes = np.array([state[pattern[1:]] for pattern in patterns])
        self.endings = np.array([state[p[-WORN_LENGTH:]] * (len(p) >= WORN_LENGTH) for p in patterns])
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

    def reached(self, intervals: np.ndarray) -> np.ndarray:
        """The state after each row of intervals."""
        states = np.zeros(len(intervals), int)
        for columns in _columns(intervals).T:
            states = self.moves[states, columns]
        return states


def _columns(intervals: np.ndarray) -> np.ndarray:
    return np.minimum(np.maximum(intervals, -WIDEST - 1), WIDEST + 1) + WIDEST + 1


class Echo(NoteProcessor):
    """Rewards a note for continuing the favorite's patterns: more for long ones, returning ones and ones in rhythm.

    A pattern that the melody has already used earns less, so that new phrases draw on new parts of the favorite.
    """

    def __init__(self, stretches: Stretches, patterns: Patterns, weight: float = 1.0) -> None:
        super().__init__(stretches.prompt)
        self.stretches, self.patterns = stretches, patterns
        lead = self.prompt.draft.lead
        behind = windows(np.pad(np.minimum(pauses(lead), 1) ** 2, (DEPTH, 0))[:-1], DEPTH)[:, ::-1]
        crossed = np.maximum.accumulate(np.pad(behind, ((0, 0), (1, 0))), axis=1)
        self._shares = (weight * self.prompt.draft.weights[:, None] * (1 - (1 - ACROSS_A_PAUSE) * crossed)).astype(
            np.float32
        )
        self._gaps = windows(np.pad(lead.gaps, (DEPTH, 0)), DEPTH).astype(np.float32)
        self._last: tuple[Past, np.ndarray] | None = None

    def rewards(self, past: Past) -> np.ndarray:
        """The reward for reaching each state at each note ahead: (takes, notes, states)."""
        if self._last is None or self._last[0] is not past:
            patterns, ahead = self.patterns, slice(past.ahead.start, past.ahead.stop)
            rewards = np.stack([self._shares[ahead] @ gains.T for gains in self._worn_gains(past)])
            agreeing = (patterns.rhythms == self._gaps[ahead, None]) @ np.ones(DEPTH, np.float32)
            notes, rhythms = np.nonzero(agreeing >= DEPTH - 1)
            rewards[:, notes, patterns.rhythm_states[rhythms]] += RHYTHM_GAIN * self._shares[ahead][notes, 0]
            self._last = past, rewards
        return self._last[1]

    def _worn_gains(self, past: Past) -> Iterator[np.ndarray]:
        """For each take, the gains less the wear of each state's last few intervals."""
        patterns = self.patterns
        whole = windows(past.known, WORN_LENGTH + 1).all(axis=1)
        weights = 1 / windows(self.prompt.draft.appearances[past.around], WORN_LENGTH + 1)[whole].min(axis=1)
        for pitches in past.pitches:
            used = patterns.reached(windows(np.diff(pitches), WORN_LENGTH)[whole])
            uses = np.bincount(patterns.endings[used], weights, len(patterns.gains))
            uses[0] = 0
            yield patterns.gains * (WORN_SHARE ** np.sqrt(uses)).astype(np.float32)[patterns.endings, None]

    def states(self, note: int, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's last pitch and state before a note other than the first, and its state after each pitch."""
        recent = self.prompt.pitches(ids, slice(max(note - DEPTH - 1, 0), note))
        states = self.patterns.reached(np.diff(recent))
        return recent[:, -1], states, self.patterns.moves[states[:, None], _columns(PITCHES - recent[:, -1:])]

    def score(self, note: int, ids: np.ndarray) -> np.ndarray | None:
        """The reward of the state that each pitch leads to."""
        if not note:
            return None
        past = self.stretches.past(note, ids)
        takes = np.arange(len(ids))[:, None] // self.stretches.beams
        return self.rewards(past)[takes, note - past.ahead.start, self.states(note, ids)[2]]
