"""The reward for sounding like the favorite."""

from collections.abc import Iterator

import numpy as np

from upmt_hf.generation.patterns import DEPTH, WORN_LENGTH, Patterns
from upmt_hf.generation.prompt import PITCHES, NoteProcessor
from upmt_hf.generation.stretches import Past, Stretches
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.form import pauses, windows

RHYTHM_GAIN = 24.0  # nats for a returning pattern in its own rhythm
WORN_SHARE = 0.26  # of its gain, for a pattern that has been used
VARIETY = 0.935  # distinct patterns over the input's; while the melody has fewer, used ones wear faster
ACROSS_A_PAUSE = 0.85  # the share of its gain that a pattern keeps when the input pauses inside it


class Echo(NoteProcessor):
    """Rewards a note for continuing the favorite's patterns: more for long ones, returning ones and ones in rhythm.

    A pattern that the melody has already used earns less, so that new phrases draw on new parts of the favorite.

    Args:
        stretches: Tells what has been decided.
        patterns: The favorites'.
        original: The melody before any hook was placed.
        weight: Multiplies every reward.
    """

    def __init__(self, stretches: Stretches, patterns: Patterns, original: Lead, weight: float = 1.0) -> None:
        super().__init__(stretches.prompt)
        self.stretches, self.patterns, self._original = stretches, patterns, original.pitches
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
            self._last = past, rewards * self._turns(past)[:, None]
        return self._last[1]

    def _worn_gains(self, past: Past) -> Iterator[np.ndarray]:
        """For each take, the gains less the wear of each state's last few intervals."""
        patterns = self.patterns
        whole = windows(past.known, WORN_LENGTH + 1).all(axis=1)
        weights = 1 / windows(self.prompt.draft.appearances[past.around], WORN_LENGTH + 1)[whole].min(axis=1)
        input_variety = _distinct(windows(np.diff(self._original[past.around]), WORN_LENGTH)[whole])
        for pitches in past.pitches:
            runs = windows(np.diff(pitches), WORN_LENGTH)[whole]
            uses = np.bincount(patterns.endings[patterns.reached(runs)], weights, len(patterns.gains))
            uses[0] = 0
            surplus = (_distinct(runs) - VARIETY * input_variety) / (input_variety + 30)
            share = np.clip(WORN_SHARE + 4 * surplus, 0.02, 2 * WORN_SHARE)
            yield patterns.gains * (share ** np.sqrt(uses)).astype(np.float32)[patterns.endings, None]

    def _turns(self, past: Past) -> np.ndarray:
        """Factors that favor the favorites which have been quoted least: (takes, states)."""
        patterns, whole = self.patterns, windows(past.known, DEPTH + 1).all(axis=1)
        factors = []
        for pitches in past.pitches:
            states = patterns.reached(windows(np.diff(pitches), DEPTH)[whole])
            heard = patterns.owners[states[states >= patterns.levels[-1].start]].sum(axis=0) + 4
            factors.append((patterns.owners * (heard.mean() / heard).clip(0.5, 1.3)).max(axis=1))
        return np.array(factors, np.float32)

    def states(self, note: int, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's last pitch and state before a note other than the first, and its state after each pitch."""
        recent = self.prompt.pitches(ids, slice(max(note - DEPTH - 1, 0), note))
        states = self.patterns.reached(np.diff(recent))
        return recent[:, -1], states, self.patterns.after(states[:, None], PITCHES - recent[:, -1:])

    def score(self, note: int, ids: np.ndarray) -> np.ndarray | None:
        """The reward of the state that each pitch leads to."""
        if not note:
            return None
        past = self.stretches.past(note, ids)
        takes = np.arange(len(ids))[:, None] // self.stretches.beams
        return self.rewards(past)[takes, note - past.ahead.start, self.states(note, ids)[2]]


def _distinct(runs: np.ndarray) -> int:
    return len(np.unique(runs @ 256 ** np.arange(runs.shape[1])))
