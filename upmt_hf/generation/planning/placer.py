"""Choosing where each hook is quoted."""

from bisect import bisect, insort
from collections import Counter
from dataclasses import dataclass

import numpy as np

from upmt_hf.generation import weights
from upmt_hf.generation.passage import Passage
from upmt_hf.generation.planning.places import Family, Place, every_bar
from upmt_hf.generation.planning.quoting import BREATH, Shape, quote, shapes
from upmt_hf.generation.scope import Scope
from upmt_hf.generation.taste import Wanted

ENOUGH_QUOTES = 2  # of an essential hook: once may be chance
MOST_QUOTED = 0.3  # of the notes; past this no further hook is added, so that the model has lines to write
MOST_REPEATED = 0.35  # of the notes; past this a hook no longer follows its place's repeats
_FAMILIES_TRIED = 6  # the likeliest places for each hook, which keeps planning linear


@dataclass
class Placer:
    """The quotes placed so far.

    Attributes:
        vacant: The notes that a quote may still replace.
        own: The repeats of the song's opening, which it takes only in need.
    """

    scope: Scope
    groups: list[Family]
    vacant: np.ndarray
    own: np.ndarray

    def __post_init__(self) -> None:
        self.passages: list[Passage] = []
        self._counts: Counter[tuple[int, int]] = Counter()
        self._spans: list[tuple[int, int]] = []  # each quote's first and last onset, in time order
        self.quoted = np.zeros_like(self.vacant)

    def count(self, wanted: Wanted) -> int:
        """How often a hook has been quoted."""
        return self._counts[wanted.favorite, wanted.rank]

    def add(self, wanted: Wanted) -> None:
        """Quote a hook at its best place and that place's repeats; an essential one until it has come twice."""
        if not wanted.essential and self.quoted.mean() > MOST_QUOTED:
            return
        while self.count(wanted) < (ENOUGH_QUOTES if wanted.essential else 1):
            best = self._best(wanted)
            if best is None or (not wanted.essential and best[0] > weights.FURTHER_HOOK):
                return
            _, family, shape = best
            for place in family.places:
                is_needed = self.count(wanted) < ENOUGH_QUOTES or self.quoted.mean() < MOST_REPEATED
                if is_needed and (laid := self._laid(shape, place)):
                    self._take(laid[0])

    def add_anywhere(self, wanted: Wanted, allowed: np.ndarray) -> None:
        """Quote a hook on any bar line among some notes."""
        self.vacant, self.groups = allowed & ~self.quoted, every_bar(self.scope.lead)
        self.add(wanted)

    def _laid(self, shape: Shape, place: Place) -> tuple[Passage, float] | None:
        """A quote, unless it would begin or end inside another, as a pickup or a last note can."""
        laid = quote(self.scope, shape, place, self.vacant)
        if laid is None:
            return None
        first, last = laid[0].onsets[[0, -1]]
        after = bisect(self._spans, (first, last))
        neighbours = self._spans[max(after - 1, 0) : after + 1]
        return None if any(first < end + BREATH and start < last + BREATH for start, end in neighbours) else laid

    def _take(self, passage: Passage) -> None:
        assert passage.source is not None
        self.passages.append(passage)
        self._counts[passage.source.favorite, passage.source.rank] += 1
        insort(self._spans, (passage.onsets[0], passage.onsets[-1]))
        self.vacant[passage.replaces] = False
        self.quoted[passage.replaces] = True

    def _best(self, wanted: Wanted) -> tuple[float, Family, Shape] | None:
        found: list[tuple[float, Family, Shape]] = []
        remaining = (family.within(self.vacant) for family in self.groups)
        ranked = sorted(((self._standing(wanted, each), each) for each in remaining if each.places), key=_cost)
        tried = 0
        for standing, family in ranked:
            if tried == _FAMILIES_TRIED or (found and standing >= min(map(_cost, found))):
                break
            costs = [
                (standing + cost, family, shape)
                for shape in shapes(self.scope, wanted, family.places[0])
                if (cost := self._first_cost(shape, family)) is not None
            ]
            found += costs
            tried += bool(costs)
        return min(found, key=_cost, default=None)

    def _first_cost(self, shape: Shape, family: Family) -> float | None:
        for place in family.places[:ENOUGH_QUOTES]:
            if laid := self._laid(shape, place):
                notes = slice(laid[0].replaces.start, laid[0].replaces.stop)
                lost = (
                    weights.OPENING_LOST * self.own[notes].any() + weights.CLIMAX_LOST * self.scope.climax[notes].any()
                )
                return laid[1] + lost
        return None

    def _standing(self, wanted: Wanted, family: Family) -> float:
        """What a place costs whatever is played there."""
        return (
            weights.MID_SECTION * (not family.opens_section)
            + weights.CROSSED_SECTIONS * (family.chorus != (wanted.hook.chorus or wanted.rank == 0))
            + weights.HEARD_ONCE * (wanted.essential and len(family.places) < ENOUGH_QUOTES)
        )


def _cost(ranked: tuple) -> float:
    return ranked[0]
