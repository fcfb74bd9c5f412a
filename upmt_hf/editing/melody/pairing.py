"""Which notes of a new melody are the old one's own, and which old note each of the others takes after."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.theory.indexing import nearest


@dataclass(frozen=True, eq=False)
class Pairing:
    """A melody and the one that replaces it. Arrays have one entry for each new note, unless they say otherwise.

    Attributes:
        crowded: The notes whose new key is not free for as long as the old one was held, as under a slur.
    """

    old: Lead
    new: Lead
    crowded: np.ndarray | bool = False

    @cached_property
    def lines(self) -> np.ndarray:
        """The line that holds the note, from 0."""
        return np.cumsum(self.new.line_starts) - self.new.line_starts[0]

    @cached_property
    def on_old_onset(self) -> np.ndarray:
        """Whether an old note starts on the same step."""
        return self.old.onsets[self._nearest] == self.new.onsets

    @cached_property
    def in_old_rhythm(self) -> np.ndarray:
        """Whether the note's whole line has the old onsets and lengths, with no note left out or crowded."""
        same = self.on_old_onset & (self.old.durations[self._nearest] == self.new.durations)
        skips = np.append(False, (np.diff(self._nearest) != 1) & ~self.new.line_starts[1:])
        return np.bincount(self.lines, ~same | skips | self.crowded)[self.lines] == 0

    @cached_property
    def stays(self) -> np.ndarray:
        """Whether the note keeps an old note's events: it is that note, or its line has only new pitches."""
        twin = self.old[self._nearest]
        unchanged = self.on_old_onset & (twin.durations == self.new.durations) & (twin.pitches == self.new.pitches)
        return unchanged | self.in_old_rhythm

    @cached_property
    def heirs(self) -> np.ndarray:
        """For each old note, the new note that keeps its events, or -1 if it goes."""
        heirs = np.full(len(self.old), -1)
        heirs[self._nearest[self.stays]] = np.flatnonzero(self.stays)
        return heirs

    @cached_property
    def models(self) -> np.ndarray:
        """The old note that it is or takes after: the nearest, and if possible not one of a line that stays."""
        is_open = np.ones(len(self.old), bool)
        is_open[self._nearest[self.in_old_rhythm]] = False
        if not is_open.any():
            return self._nearest
        candidates = np.flatnonzero(is_open)
        return np.where(self.stays, self._nearest, candidates[nearest(self.old.onsets[candidates], self.new.onsets)])

    @cached_property
    def _nearest(self) -> np.ndarray:
        return nearest(self.old.onsets, self.new.onsets)
