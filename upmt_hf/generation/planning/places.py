"""The places in the input where a listener expects a tune to begin, grouped with their repeats."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from upmt_hf.generation.planning.kinship import families, find_kin
from upmt_hf.generation.scope import Scope
from upmt_hf.music.lead import Lead
from upmt_hf.theory.metre import STEPS

_LONGEST_PICKUP = 4 * STEPS


@dataclass(frozen=True)
class Place:
    """Where a quote could begin.

    Attributes:
        line: The input's notes.
        downbeat: The step of the bar line that the line leads to.
    """

    line: range
    downbeat: int


@dataclass(frozen=True)
class Family:
    """Places that begin alike.

    Attributes:
        places: Those that open a section first, and otherwise in time order.
        opens_section: Whether a section begins at one of them.
        chorus: Whether that section, or else the one that they lie in, is the chorus.
    """

    places: tuple[Place, ...]
    opens_section: bool = False
    chorus: bool = False

    def within(self, vacant: np.ndarray) -> Self:
        """The places whose first note is vacant."""
        return replace(self, places=tuple(place for place in self.places if vacant[place.line.start]))


def find_families(scope: Scope, lines: list[range]) -> list[Family]:
    """The start of every line."""
    lead = scope.lead
    opened = {notes.start: section for section, notes in zip(lead.sections, lead.section_notes, strict=True) if notes}
    opened = {note: each for note, each in opened.items() if abs(lead.onsets[note] - each.start) <= _LONGEST_PICKUP}
    in_chorus = np.zeros(len(lead), bool)
    for section, notes in zip(lead.sections, lead.section_notes, strict=True):
        in_chorus[notes.start : notes.stop] = section.chorus
    kin = find_kin(lead, scope.twins, lines)
    found = []
    for family in families(kin):
        delays: dict[int, int] = {}
        for index in family:
            delays[index] = delays[link.leader] + link.delay if (link := kin[index]) else 0
        openers = [index for index in family if lines[index].start in opened]
        heard = [opened[lines[index].start].start - delays[index] for index in openers]
        first = max(heard, key=heard.count) if heard else lead.bar_line_near(lead.onsets[lines[family[0]].start])
        places = tuple(Place(lines[index], first + delays[index]) for index in dict.fromkeys(openers + family))
        chorus = in_chorus[[lines[index].start for index in openers or family]].mean() >= 1 / 2
        found.append(Family(places, bool(openers), bool(chorus)))
    return found


def every_bar(lead: Lead) -> list[Family]:
    """The start of every bar that has a note, for a song whose lines leave no room."""
    firsts = np.flatnonzero(np.diff(lead.bar_numbers, prepend=-1)).tolist()
    downbeats = lead.bars.starts[lead.bars.index(lead.onsets[firsts])].tolist()
    return [Family((Place(range(note, note + 1), step),)) for note, step in zip(firsts, downbeats, strict=True)]
