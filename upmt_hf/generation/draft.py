"""A melody about to be searched: its rhythm is settled, and so are some of its pitches."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.form import find_phrases


@dataclass(frozen=True, eq=False)
class Draft:
    """The state between planning and search.

    Attributes:
        lead: The melody. The pitch of a note that is not `settled` is only where it starts from.
        roots: For each note, the earliest note that it repeats. Notes with one root move by the same interval.
        settled: True for notes whose pitch is final. All notes with one root agree.
    """

    lead: Lead
    roots: np.ndarray
    settled: np.ndarray

    @cached_property
    def open(self) -> np.ndarray:
        """The notes whose pitch is searched."""
        return np.flatnonzero(~self.settled & (self.roots == np.arange(len(self.roots))))

    @cached_property
    def appearances(self) -> np.ndarray:
        """How many notes share each note's root."""
        return np.bincount(self.roots, minlength=len(self.roots))[self.roots]

    @cached_property
    def weights(self) -> np.ndarray:
        """How much each note matters: more if it is heard often, but not so much that the model has no say."""
        return np.sqrt(self.appearances).astype(np.float32)

    @cached_property
    def phrases(self) -> list[range]:
        """The notes of each phrase."""
        return find_phrases(self.lead)

    @cached_property
    def ends_phrase(self) -> np.ndarray:
        """True for the last note of each phrase."""
        return np.isin(np.arange(len(self.roots)), [phrase[-1] for phrase in self.phrases])

    def settle(self, notes: np.ndarray, pitches: np.ndarray) -> Self:
        """Give some notes their final pitches, and their repeats with them."""
        moves = np.zeros(len(self.roots), int)
        moves[self.roots[notes]] = pitches - self.lead.pitches[notes]
        lead = replace(self.lead, pitches=self.lead.pitches + moves[self.roots])
        return replace(self, lead=lead, settled=self.settled | np.isin(self.roots, self.roots[notes]))

    def pooled(self, table: np.ndarray) -> np.ndarray:
        """A (notes, 128) table of scores by pitch, with each row the weighted mean over its note's repeats."""
        offsets = (self.lead.pitches - self.lead.pitches[self.roots])[:, None]
        totals = np.zeros_like(table)
        np.add.at(totals, self.roots, np.take_along_axis(table, (np.arange(128) + offsets).clip(0, 127), 1))
        rows = np.take_along_axis(totals[self.roots], (np.arange(128) - offsets).clip(0, 127), 1)
        return (rows * (self.weights / self.appearances)[:, None]).astype(np.float32)


def first_of_kind(*columns: np.ndarray) -> np.ndarray:
    """For each row of the columns, the index of the first row equal to it."""
    _, first, kind = np.unique(np.column_stack(columns), axis=0, return_index=True, return_inverse=True)
    return first[kind]
