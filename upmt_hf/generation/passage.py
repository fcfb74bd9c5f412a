"""A line of the output, and how lines are joined into a melody."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.theory.timeline import Timeline

Role = Literal["quote", "keep", "write"]


@dataclass(frozen=True)
class Source:
    """Where a quote is from.

    Attributes:
        favorite: Which of the profile's favorites, from 0.
        rank: Its place among that favorite's hooks, from 0.
        notes: Its notes in the favorite.
        in_rhythm: Whether it keeps the favorite's rhythm, but for speed and metre.
    """

    favorite: int
    rank: int
    notes: range
    in_rhythm: bool


@dataclass(frozen=True, eq=False)
class Passage:
    """What takes the place of one line of the input, or of part of one.

    Attributes:
        role: Until the model has composed it, a passage to write holds the input's notes.
        replaces: The input's notes.
        onsets: In steps.
        durations: In steps.
        pitches: In the input's key.
        source: For a quote.
        chords: The (start, end, chord) of each chord that gives way under it.
    """

    role: Role
    replaces: range
    onsets: np.ndarray
    durations: np.ndarray
    pitches: np.ndarray
    source: Source | None = None
    chords: tuple[tuple[int, int, int], ...] = ()

    @classmethod
    def of(cls, role: Role, lead: Lead, notes: range) -> Self:
        """Some of a melody's own notes."""
        own = slice(notes.start, notes.stop)
        return cls(role, notes, lead.onsets[own], lead.durations[own], lead.pitches[own])

    def __len__(self) -> int:
        return len(self.pitches)

    def with_notes_for(self, syllables: int) -> Self:
        """The passage with its longest notes struck twice until each syllable has one, as a singer would.

        The last note of a written line is left whole, since a quote's pickup may come while it is held.
        """
        onsets, durations, pitches = self.onsets, self.durations.copy(), self.pitches
        divisible = slice(None if self.role == "quote" else -1)
        while len(onsets) < syllables and durations[divisible].max(initial=0) > 1:
            note = int(durations[divisible].argmax())
            first = _plain_half(int(durations[note]))
            onsets = np.insert(onsets, note + 1, onsets[note] + first)
            pitches = np.insert(pitches, note + 1, pitches[note])
            durations = np.insert(durations, note + 1, durations[note] - first)
            durations[note] = first
        return replace(self, onsets=onsets, durations=durations, pitches=pitches)


@dataclass(frozen=True, eq=False)
class Take:
    """A new melody.

    Attributes:
        lead: In the input's key.
        passages: Its lines.
        likelihood: The model's mean log probability of a written note.
    """

    lead: Lead
    passages: list[Passage]
    likelihood: float


def _plain_half(length: int) -> int:
    """About half of a length, in the largest plain note value that divides it or fits in it."""
    plain = [value for value in (24, 12, 6, 3) if 2 * value <= length + value // 2]
    return plain[0] if plain else length // 2


def output_notes(passages: list[Passage]) -> list[range]:
    """The notes that each passage has in the joined melody."""
    stops = np.cumsum([len(passage) for passage in passages]).tolist()
    return [range(stop - len(passage), stop) for passage, stop in zip(passages, stops, strict=True)]


def joined(lead: Lead, passages: list[Passage]) -> Lead:
    """The input's melody with all its passages in place."""
    onsets = np.concatenate([passage.onsets for passage in passages])
    durations = np.concatenate([passage.durations for passage in passages])
    durations[:-1] = np.minimum(durations[:-1], np.diff(onsets))
    line_starts = np.zeros(len(onsets), bool)
    line_starts[[notes.start for notes in output_notes(passages)]] = True
    return replace(
        lead[lead.sounding_at(onsets)],
        onsets=onsets,
        durations=durations,
        pitches=np.concatenate([passage.pitches for passage in passages]),
        line_starts=line_starts,
        harmony=_given_way(lead.harmony, [change for passage in passages for change in passage.chords]),
    )


def _given_way(harmony: Timeline, changes: list[tuple[int, int, int]]) -> Timeline:
    if not changes:
        return harmony
    starts, ends, chords = np.array(sorted(changes)).T
    steps = np.unique(np.concatenate([harmony.starts, [starts[0] - 1], starts, ends]))
    latest = np.searchsorted(starts, steps, side="right") - 1
    return Timeline.of(steps, np.where((latest >= 0) & (steps < ends[latest]), chords[latest], harmony.at(steps)))
