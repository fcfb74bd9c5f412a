"""What a written pitch must not do."""

import numpy as np

from upmt_hf.generation import weights
from upmt_hf.generation.composing.lines import PITCHES, Draft, LineTemplate, stacked
from upmt_hf.generation.constraints.constraint import Constraint
from upmt_hf.generation.scope import Scope
from upmt_hf.model.line_tokens import PITCH
from upmt_hf.music.harmony.fit import RUB
from upmt_hf.theory.keys import scale
from upmt_hf.theory.metre import STEPS

_LONGEST_STAY = {1: 4, 2: 6, 3: 9}  # notes in a row, by the number of pitches among them


class InRange(Constraint):
    """No note lies outside the melody's range."""

    event = PITCH

    def __init__(self, template: LineTemplate, scope: Scope) -> None:
        super().__init__(template)
        sung = PITCHES - self.shifts[:, None]
        self.outside = self.anywhere((sung < scope.compass.start) | (sung >= scope.compass.stop))

    def banned(self, draft: Draft) -> np.ndarray:
        """The same pitches at every note."""
        return self.outside


class NearOwnLine(Constraint):
    """No note lies far from the line that it replaces."""

    event = PITCH

    def __init__(self, template: LineTemplate, scope: Scope) -> None:
        super().__init__(template)
        lines = (scope.heights[brief.own.replaces] + brief.appearances[0].shift for brief in template.briefs)
        self.far = np.array([np.abs(PITCHES - line.mean()) > np.ptp(line) / 2 + weights.LINE_MARGIN for line in lines])

    def banned(self, draft: Draft) -> np.ndarray:
        """The same pitches at every note."""
        return self.far


class NoDrone(Constraint):
    """A line does not stay on one pitch for five notes, on two for seven, or on three for ten."""

    event = PITCH

    def banned(self, draft: Draft) -> np.ndarray:
        """The pitches that a line has been stuck on."""
        stuck = np.zeros((len(draft.pitches), len(PITCHES)), bool)
        for row, pitches in enumerate(draft.pitches.tolist()):
            for count, notes in _LONGEST_STAY.items():
                if len(pitches) >= notes and len(recent := set(pitches[-notes:])) <= count:
                    stuck[row, list(recent)] = True
        return stuck


class InHarmony(Constraint):
    """No held note stands against the chord, and none leaves the key unless the accompaniment does."""

    event = PITCH

    def __init__(self, template: LineTemplate, scope: Scope) -> None:
        super().__init__(template)
        self.fit = scope.fit
        self.foreign = ~scale(scope.lead.tonality.at(self.starts + template.spans[self.rows] // 2))
        self.classes = (PITCHES - self.shifts[:, None]) % 12

    def banned(self, draft: Draft) -> np.ndarray:
        """Only a note shorter than a beat may pass outside the chord or, off the beat, a semitone from it."""
        onsets, lengths = self.starts + draft.onset[self.rows], np.maximum(draft.gaps[self.rows, -1], 1)
        friction = self.fit.friction(onsets, onsets + lengths)
        exposed = (lengths >= STEPS) | ((lengths >= STEPS // 2) & (onsets % STEPS == 0))
        held = lengths > STEPS
        wrong = (exposed[:, None] & (friction >= RUB)) | ((held[:, None] | self.foreign) & (friction > 0))
        return self.anywhere(np.take_along_axis(wrong, self.classes, axis=1))


class FreeKeys(Constraint):
    """No note takes a key that its own instrument holds down, or dives under the accompaniment that it strikes."""

    event = PITCH

    def __init__(self, template: LineTemplate, scope: Scope) -> None:
        super().__init__(template)
        song, lead = scope.song, scope.song.lead
        shared = song.backing[np.isin(song.song.outlets[song.backing], song.song.outlets[song.melody.notes])]
        starts, ends, keys = song.timed(shared)
        starts, ends = np.rint(starts * STEPS), np.rint(ends * STEPS)
        reach = np.maximum.accumulate(ends)
        firsts = np.searchsorted(reach, np.asarray(self.starts))
        stops = np.searchsorted(starts, self.starts + template.spans[self.rows] + STEPS)
        near = stacked([np.append(np.arange(first, stop), -1) for first, stop in zip(firsts, stops, strict=True)])
        below = keys < lead.pitches[lead.sounding_at(starts)]
        # Each place's neighbouring notes, filled up with one that never sounds.
        self.pressed, self.released, self.keys, self.below = (
            np.append(column, -1)[near] for column in (starts, ends, keys, below)
        )
        self.keys = (self.keys + self.shifts[:, None]).clip(0, 127)
        # With the rhythm held, a note that is slurred into the next still has its key down.
        played = song.song.notes[song.melody.notes]
        slurred = np.append(False, played["end"][:-1] > played["start"][1:]) & ("position" not in scope.options.events)
        self.slurred = stacked([slurred[brief.own.replaces] for brief in template.briefs])

    def banned(self, draft: Draft) -> np.ndarray:
        """Keys that are down during the note, and those under a chord that is struck with it."""
        onsets = (self.starts + draft.onset[self.rows])[:, None]
        down = (self.pressed < onsets + draft.gaps[self.rows, -1:]) & (self.released > onsets)
        floor = np.max(self.keys, axis=1, where=(self.pressed == onsets) & (self.below > 0), initial=-1)
        taken = floor[:, None] > PITCHES
        taken[np.nonzero(down)[0], self.keys[down]] = True
        taken = self.anywhere(taken)
        if 0 < (note := draft.pitches.shape[1]) < self.slurred.shape[1]:
            taken[np.arange(len(taken)), draft.pitches[:, -1]] |= self.slurred[:, note]
        return taken
