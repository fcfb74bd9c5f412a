"""What a written rhythm must not do."""

import numpy as np

from upmt_hf.generation.composing.lines import GAPS, Draft, LineTemplate, stacked
from upmt_hf.generation.constraints.constraint import Constraint
from upmt_hf.generation.scope import Scope
from upmt_hf.model.line_tokens import GAP
from upmt_hf.model.remi import remi
from upmt_hf.theory.metre import STEPS

SHORTEST_NOTE = 0.11  # seconds: about the fastest that syllables are sung
_LONGEST_MELISMA = 1.5  # notes a syllable, over a line
_SIXTEENTH, _TRIPLET = STEPS // 4, STEPS // 3


def _own_shortest_gaps(template: LineTemplate) -> np.ndarray:
    return np.array([np.diff(brief.own.onsets).min(initial=STEPS) for brief in template.briefs])


def _shortest_gaps(template: LineTemplate, scope: Scope) -> np.ndarray:
    tempos = scope.lead.tempos[[brief.own.replaces.start for brief in template.briefs]]
    return np.maximum(np.minimum(SHORTEST_NOTE * tempos / 60 * STEPS, _own_shortest_gaps(template)), _SIXTEENTH)


class Singable(Constraint):
    """No note is too short to sing, falls off the grid, or breaks off a triplet."""

    event = GAP

    def __init__(self, template: LineTemplate, scope: Scope) -> None:
        super().__init__(template)
        self.shortest = _shortest_gaps(template, scope)[:, None]
        positions = remi().values("Position", stacked([brief.cues.positions for brief in template.briefs]))
        # A bit for each division of the beat that a step belongs to. The input's own ends belong to both.
        self.divisions = (positions % _SIXTEENTH == 0) + 2 * (positions % _TRIPLET == 0)
        self.divisions[:, 0] = np.where(self.divisions[:, 0], self.divisions[:, 0], 3)
        self.divisions[np.arange(len(positions)), template.spans] |= 3 * (positions[:, -1] % _SIXTEENTH > 0)

    def banned(self, draft: Draft) -> np.ndarray:
        """Gaps that are too short, leave too little, or join two divisions of the beat."""
        rows, spans = np.arange(len(draft.onset))[:, None], self.template.spans[:, None]
        now = np.minimum(draft.onset[:, None], spans)
        astray = self.divisions[rows, now] & self.divisions[rows, np.minimum(now + GAPS, spans)] == 0
        left = draft.left[:, None] - GAPS
        return astray | (self.shortest > GAPS) | ((left > 0) & (left < self.shortest))


class Syllables(Constraint):
    """A line has a note for each syllable of the words that are sung to it, and not many more."""

    event = GAP

    def __init__(self, template: LineTemplate, scope: Scope, syllables: np.ndarray) -> None:
        super().__init__(template)
        self.shortest, self.syllables = _shortest_gaps(template, scope), syllables
        self.quickest = _own_shortest_gaps(template)
        own_notes = np.array([len(brief.own) for brief in template.briefs])
        self.most = np.where(syllables > 0, np.maximum(_LONGEST_MELISMA * syllables, own_notes), np.inf)

    def banned(self, draft: Draft) -> np.ndarray:
        """Gaps that would crowd the remaining syllables, or use up the notes long before the line's end."""
        gaps_after = self.syllables - draft.gaps.shape[1] - 2
        room = self.shortest + (gaps_after - 1) * np.maximum(self.quickest, self.shortest)  # one may be quicker
        crowding = (gaps_after > 0)[:, None] & ((draft.left - room)[:, None] < GAPS)
        even_gap = draft.left / np.maximum(self.most - draft.gaps.shape[1] - 1, 1)
        return crowding | (np.minimum(even_gap / 2, 2 * STEPS)[:, None] > GAPS)
