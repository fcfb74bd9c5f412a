"""The rules of the default method. Scores are in nats, like the model's."""

from collections.abc import Sequence

import numpy as np

from upmt_hf.generation.draft import Draft, first_of_kind
from upmt_hf.generation.prompt import PITCHES, NoteProcessor, Prompt
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.harmony.fit import misfit
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.form import pauses, windows
from upmt_hf.music.structure.hooks import LONGEST_COPY
from upmt_hf.theory.chords import chord_tones
from upmt_hf.theory.keys import scale

FORBIDDEN = -1e4  # finite, so that a search with no way out still takes the least bad one
INTERVALS = np.arange(-127, 128)


def harmony_scores(draft: Draft, song: Analysis) -> np.ndarray:
    """Notes agree with the key and the accompaniment, and the song ends where it did: (notes, 128)."""
    lead = draft.lead
    costs = misfit(song, lead.onsets, lead.durations, draft.ends_phrase * np.minimum(pauses(lead), 1))
    costs[-1] += 100 * (np.arange(12) != song.lead.pitches[-1] % 12)
    return -costs[:, PITCHES % 12]


def key_scores(draft: Draft) -> np.ndarray:
    """The search brings in no accidental that is not in the chord or the input's own note: (notes, 128)."""
    lead = draft.lead
    allowed = scale(lead.keys) | chord_tones(lead.chords)
    allowed[np.arange(len(lead)), lead.pitches % 12] = True
    return -100.0 * ~allowed[:, PITCHES % 12]


def range_scores(draft: Draft, compass: range) -> np.ndarray:
    """Notes stay within a range, and near the input's own rise and fall from section to section: (notes, 128)."""
    level = windows(np.pad(draft.lead.pitches, 2, mode="edge"), 5).mean(axis=1).clip(compass[2], compass[-3])
    astray = np.maximum(np.abs(PITCHES - level[:, None]) - 3, 0)
    return -0.03 * astray**2 + 10 * FORBIDDEN * ~np.isin(PITCHES, compass)


def novelty_scores(draft: Draft, earlier: Sequence[Lead]) -> np.ndarray:
    """Notes avoid the pitches that earlier takes have at their time: (notes, 128)."""
    scores = np.zeros((len(draft.lead), 128))
    for take in earlier:
        scores[np.arange(len(scores)), take.pitches[take.sounding_at(draft.lead.onsets)]] -= 4
    return scores


def leap_scores(draft: Draft) -> np.ndarray:
    """Each step is singable: (notes, 255) by the interval that leads to the note."""
    steps = np.diff(draft.lead.pitches, prepend=draft.lead.pitches[0])[:, None]
    breath = np.append(1, np.minimum(pauses(draft.lead)[:-1], 1))[:, None]
    size = np.abs(INTERVALS)
    wide = np.maximum(size - np.maximum(np.abs(steps) - 2, 4), 0)  # the input's own leaps are in style
    leap = (0.35 * wide + 2.5 * (size > 7) + 2 * np.isin(size, (6, 10, 11)) + 4 * (size > 12)) * (1 - 0.4 * breath)
    leap[0] = 0
    return -leap.astype(np.float32)


class PitchRule(NoteProcessor):
    """Applies a (notes, 128) table, such as `harmony_scores`, to a note and all its repeats at once."""

    def __init__(self, prompt: Prompt, table: np.ndarray) -> None:
        super().__init__(prompt)
        self.table = prompt.draft.pooled(table)

    def score(self, note: int, ids: np.ndarray) -> np.ndarray:
        """The note's row."""
        return self.table[note]


class StepRule(NoteProcessor):
    """Applies a (notes, 255) table, such as `leap_scores`, to each step, also those into and out of repeats."""

    def __init__(self, prompt: Prompt, table: np.ndarray) -> None:
        super().__init__(prompt)
        draft = prompt.draft
        first = np.append(0, 1 + first_of_kind(draft.roots[:-1], draft.roots[1:], np.diff(draft.lead.pitches)))
        weighted = table * np.sqrt(np.bincount(first)[first, None], dtype=np.float32)
        self.table = weighted.copy()
        np.minimum.at(self.table, first, weighted)  # one choice serves every appearance of a step
        arrivals = np.unique(first[1:])
        steps = np.column_stack([arrivals - 1, arrivals])
        self.steps = {note: steps[rows] for note, rows in prompt.completed_by(steps).items()}

    def score(self, note: int, ids: np.ndarray) -> np.ndarray | None:
        """The sum over the steps that this note completes."""
        if (steps := self.steps.get(note)) is None:
            return None
        pitches, rising = self.prompt.trials(ids, note, steps)
        intervals = np.diff(pitches) + np.diff(rising.astype(int)) * PITCHES
        return self.table[steps[:, 1:], intervals.clip(-127, 127) + 127].sum(axis=1)


class CopyLimit(NoteProcessor):
    """Forbids a pitch that would complete, anywhere in the song, too long a run of a favorite's intervals."""

    # A linear hash of a run's intervals, so that one product tries every pitch. Overflow is part of it.
    _WEIGHTS = np.diff(np.random.default_rng(0).integers(2**62, size=LONGEST_COPY), prepend=0, append=0)

    def __init__(self, prompt: Prompt, favorites: list[Lead]) -> None:
        super().__init__(prompt)
        self.known = self.hashes(favorites)
        runs = windows(np.arange(len(prompt.draft.lead)), LONGEST_COPY + 1)
        self.runs = {note: runs[rows] for note, rows in prompt.completed_by(runs).items()}

    @classmethod
    def hashes(cls, leads: list[Lead]) -> np.ndarray:
        """A hash of each run that is one note too long, sorted, and ending with the largest number."""
        found = [windows(lead.pitches, LONGEST_COPY + 1) @ cls._WEIGHTS for lead in leads]
        return np.unique(np.concatenate([*found, [np.iinfo(np.int64).max]]))

    @classmethod
    def broken(cls, draft: Draft, new: np.ndarray, known: np.ndarray) -> bool:
        """Whether settled notes alone, some of them `new`, make a run whose hash is `known`."""
        size = LONGEST_COPY + 1
        runs = windows(draft.settled, size).all(axis=1) & windows(new, size).any(axis=1)
        return bool(np.isin(windows(draft.lead.pitches, size)[runs] @ cls._WEIGHTS, known).any())

    def score(self, note: int, ids: np.ndarray) -> np.ndarray | None:
        """`FORBIDDEN` for the pitches that copy."""
        if (runs := self.runs.get(note)) is None:
            return None
        pitches, rising = self.prompt.trials(ids, note, runs)
        hashes = (pitches @ self._WEIGHTS)[..., None] + (rising @ self._WEIGHTS)[:, None] * PITCHES
        return FORBIDDEN * (self.known[np.searchsorted(self.known, hashes)] == hashes).any(axis=1)


class Chance(NoteProcessor):
    """Gives each take its own likes and dislikes, which depend only on the seed, the take and the note."""

    CLOSE, ROAMING = 0.35, 3.0  # nats: for the first take of seed 0, and for whoever asks for something else

    def __init__(self, prompt: Prompt, seed: int, takes: int) -> None:
        super().__init__(prompt)
        weights = prompt.draft.weights[:, None]
        draws = [
            np.random.default_rng([seed, take]).standard_normal((len(weights), 128), np.float32)
            for take in range(takes)
        ]
        self.table = np.stack(
            [draw * weights * (self.ROAMING if seed or take else self.CLOSE) for take, draw in enumerate(draws)]
        )

    def score(self, note: int, ids: np.ndarray) -> np.ndarray:
        """Each take's row, for all its beams."""
        return self.table[:, note].repeat(len(ids) // len(self.table), axis=0)
