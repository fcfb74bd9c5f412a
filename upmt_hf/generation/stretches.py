"""Searching a few phrases at a time, so that each stretch can build on a settled past."""

from dataclasses import dataclass

import numpy as np

from upmt_hf.generation.prompt import NoteProcessor, Prompt
from upmt_hf.generation.rules import FORBIDDEN

SHORTEST_STRETCH = 8  # open notes; it then runs on to the end of a phrase
HORIZON = 14  # notes past a stretch that its choices are judged by
MEMORY = 300  # notes around a stretch that it knows of, which keeps a long song's cost linear


@dataclass(frozen=True, eq=False)
class Past:
    """What is decided when a stretch begins.

    Attributes:
        ahead: The notes of the stretch and its horizon.
        around: The notes that `known` and `pitches` cover.
        known: True for a note that is settled, decided, or repeats one that is.
        pitches: (takes, around) their pitches.
    """

    ahead: range
    around: range
    known: np.ndarray
    pitches: np.ndarray


class Stretches(NoteProcessor):
    """Keeps only each take's best beam where a stretch begins. Its beams then share one `past`."""

    def __init__(self, prompt: Prompt, beams: int) -> None:
        super().__init__(prompt)
        self.beams = beams
        self.ahead: dict[int, range] = {}
        is_open = np.isin(np.arange(len(prompt.draft.lead)), prompt.draft.open)
        waiting: list[int] = []
        for phrase in prompt.draft.phrases:
            own = [note for note in phrase if is_open[note]]
            waiting += own
            if waiting and (len(waiting) >= SHORTEST_STRETCH or not own or phrase.stop == len(is_open)):
                ahead = range(waiting[0], min(waiting[-1] + 1 + HORIZON, len(is_open)))
                self.ahead |= dict.fromkeys(waiting, ahead)
                waiting = []
        self.places = {int(prompt.leaders[ahead.start]) for ahead in self.ahead.values()}  # where stretches begin
        self._last: tuple[bytes, Past] | None = None

    def past(self, note: int, ids: np.ndarray) -> Past:
        """The past of a note's stretch; the same object for as long as it is the same."""
        ahead, leaders = self.ahead[note], self.prompt.leaders
        decided = ids[:: self.beams, : leaders[ahead.start]]
        if self._last is None or self._last[0] != decided.tobytes():
            around = range(max(ahead.start - MEMORY, 0), min(ahead.stop + MEMORY, len(leaders)))
            known = leaders[around] < decided.shape[1]
            pitches = np.zeros((len(decided), len(around)), int)
            pitches[:, known] = self.prompt.pitches(decided, np.array(around)[known])
            self._last = decided.tobytes(), Past(ahead, around, known, pitches)
        return self._last[1]

    def score(self, note: int, ids: np.ndarray) -> np.ndarray | None:
        """At a stretch's first note, rule out all but the best beams."""
        if note != self.ahead[note].start:
            return None
        return (np.arange(len(ids)) % self.beams > 0)[:, None] * np.full(128, 100 * FORBIDDEN)
