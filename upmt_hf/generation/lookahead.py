"""What each choice is worth to the notes still to come."""

import numpy as np

from upmt_hf.generation.echo import Echo
from upmt_hf.generation.prompt import PITCHES, NoteProcessor
from upmt_hf.generation.rules import FORBIDDEN

BLOCK, HORIZON = 96, 12  # notes valued at a time, which bounds memory, and how far past them the values look


class Lookahead(NoteProcessor):
    """Adds the best score that the rules can still reach after a pitch, less what they could reach before it.

    A narrow beam cannot see that a passage begun now will fit the chords six notes later. Dynamic programming over
    (pattern, pitch) can, and the terms cancel along a path, so this steers the search without changing its goal.

    Args:
        echo: The patterns and their rewards.
        by_pitch: (takes, notes, 128) the sum of the rules that score a pitch.
        by_step: (notes, 255) the sum of the rules that score an interval.
        compass: The pitches that the melody may use.
    """

    def __init__(self, echo: Echo, by_pitch: np.ndarray, by_step: np.ndarray, compass: range) -> None:
        super().__init__(echo.prompt)
        self.echo, self.by_step, self.compass = echo, by_step, compass
        draft, patterns, pitches = echo.prompt.draft, echo.patterns, np.array(compass)
        settled = FORBIDDEN * (pitches != draft.lead.pitches.clip(compass[0], compass[-1])[:, None])
        self.by_pitch = np.where(draft.settled[:, None], settled, by_pitch[:, :, pitches]).astype(np.float32)
        self.unknown = ~draft.settled  # a repeat's pitch differs between beams, so values stop there
        self.unknown[draft.open] = False
        self.is_open = ~draft.settled & ~self.unknown

        columns = np.arange(len(pitches))
        reached = columns + patterns.intervals[:, None]
        flat = np.arange(len(reached))[:, None] * len(pitches) + reached
        self._reached = np.where((reached >= 0) & (reached < len(pitches)), flat, flat.size)
        self._jumps = columns - columns[:, None] + 127
        # Children are neighbours, so the n-th child of every state can be handled in one step.
        children = np.arange(1, len(patterns.parents))
        ranks = children - np.searchsorted(patterns.parents[1:], patterns.parents[1:]) - 1
        self._children = [children[ranks == rank] for rank in np.unique(ranks)]
        self._block: tuple[int, dict[int, np.ndarray]] = -1, {}

    def _earlier(self, values: np.ndarray, note: int, take: int) -> np.ndarray:
        """The (states, pitches) values before a note, from those after it."""
        patterns = self.echo.patterns
        arriving = np.empty(values.size + 1, np.float32)
        np.add(values, self.by_pitch[take, note], out=arriving[:-1].reshape(values.shape))
        arriving[-1] = -np.inf
        entering = arriving.take(self._reached)
        entering += (self.echo.rewards(note) + self.by_step[note, patterns.intervals + 127])[:, None]
        best = np.full_like(values, -np.inf)
        best[0] = (self.by_step[note, self._jumps] + arriving[: values.shape[1]]).max(axis=1)
        for children in self._children:
            parents = patterns.parents[children]
            best[parents] = np.maximum(best.take(parents, 0), entering.take(children, 0))
        for level in patterns.levels:  # a pattern may also go on as any of its suffixes does
            np.maximum(best[level], best.take(patterns.suffixes[level], 0), out=best[level])
        return best

    def _values(self, block: int) -> dict[int, np.ndarray]:
        """The (takes, states, pitches) values after each note of a block that matters, and after the one before."""
        if self._block[0] != block:
            nothing = np.zeros((len(self.by_pitch), *self._reached.shape), np.float32)
            first, stop = max(block * BLOCK, 1), min((block + 1) * BLOCK + HORIZON, len(self.unknown))
            found = {stop - 1: nothing}
            for note in range(stop - 1, first - 1, -1):
                if self.unknown[note] or not self.is_open[max(note - HORIZON, 0) : note + 1].any():
                    found[note - 1] = nothing
                else:
                    found[note - 1] = np.stack([self._earlier(v, note, take) for take, v in enumerate(found[note])])
            self._block = block, found
        return self._block[1]

    def score(self, note: int, ids: np.ndarray) -> np.ndarray:
        """The change in value that each pitch brings."""
        values = self._values(note // BLOCK)
        takes = np.arange(len(ids)) // (len(ids) // len(self.by_pitch))
        columns = (PITCHES - self.compass.start).clip(0, len(self.compass) - 1)
        if not note:
            return values[note][takes[:, None], 0, columns]
        last, before, after = self.echo.states(note, ids)
        promised = values[note - 1][takes, before, columns[last.clip(0, 127)]]
        return values[note][takes[:, None], after, columns] - promised[:, None]
