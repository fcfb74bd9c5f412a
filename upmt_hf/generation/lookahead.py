"""What each choice is worth to the notes still to come."""

from itertools import product

import numpy as np

from upmt_hf.generation.contour import Contour
from upmt_hf.generation.echo import Echo
from upmt_hf.generation.palette import Palette
from upmt_hf.generation.prompt import PITCHES, NoteProcessor
from upmt_hf.generation.rules import FORBIDDEN
from upmt_hf.generation.stretches import Past


class Lookahead(NoteProcessor):
    """Adds the best score that the rules can still reach after a pitch, less what they could reach before it.

    A narrow beam cannot see that a passage begun now will fit the chords six notes later. Dynamic programming over
    (pattern, pitch) can, and the terms cancel along a path, so this steers the search without changing its goal.

    Args:
        echo: The patterns and their rewards.
        by_pitch: (takes, notes, 128) the sum of the rules that score a pitch.
        by_step: (notes, 255) the sum of the other rules that score an interval.
        compass: The pitches that the melody may use.
        contour: A rule whose scores depend on the past.
        palette: Another.
    """

    def __init__(
        self,
        echo: Echo,
        by_pitch: np.ndarray,
        by_step: np.ndarray,
        compass: range,
        contour: Contour | None = None,
        palette: Palette | None = None,
    ) -> None:
        super().__init__(echo.prompt)
        self.contour, self.palette = contour, palette
        self.echo, self.by_step, self.compass = echo, by_step, np.array(compass)
        self.by_pitch = by_pitch[:, :, compass.start : compass.stop]
        patterns, columns = echo.patterns, np.arange(len(compass))
        reached = columns + patterns.intervals[:, None]
        flat = np.arange(len(reached))[:, None] * len(compass) + reached
        self._reached = np.where((reached >= 0) & (reached < len(compass)), flat, flat.size)
        self._columns = (PITCHES - compass.start).clip(0, len(compass) - 1)
        self._jumps = columns - columns[:, None] + 127
        # Children are neighbours, so the n-th child of every state can be handled in one step.
        children = np.arange(1, len(patterns.parents))
        ranks = children - np.searchsorted(patterns.parents[1:], patterns.parents[1:]) - 1
        self._children = [children[ranks == rank] for rank in np.unique(ranks)]
        self._last: tuple[Past, np.ndarray] | None = None

    def _earlier(
        self, values: np.ndarray, by_pitch: np.ndarray, by_step: np.ndarray, rewards: np.ndarray
    ) -> np.ndarray:
        """The (states, pitches) values before a note, from those after it."""
        patterns = self.echo.patterns
        arriving = np.empty(values.size + 1, np.float32)
        np.add(values, by_pitch, out=arriving[:-1].reshape(values.shape))
        arriving[-1] = -np.inf
        entering = arriving.take(self._reached)
        entering += (rewards + by_step[patterns.intervals + 127])[:, None]
        best = np.full_like(values, -np.inf)
        best[0] = (by_step[self._jumps] + arriving[: values.shape[1]]).max(axis=1)
        for children in self._children:
            parents = patterns.parents[children]
            best[parents] = np.maximum(best.take(parents, 0), entering.take(children, 0))
        for level in patterns.levels:  # a pattern may also go on as any of its suffixes does
            np.maximum(best[level], best.take(patterns.suffixes[level], 0), out=best[level])
        return best

    def _values(self, past: Past) -> np.ndarray:
        """The values before each note ahead, and after the last: (takes, notes + 1, states, pitches)."""
        if self._last is None or self._last[0] is not past:
            rewards, draft = self.echo.rewards(past), self.prompt.draft
            wanted = self.palette.wanted(past)[:, self.compass] if self.palette else np.zeros(len(rewards))
            factors = self.contour.factors(past) if self.contour else ()
            values = np.zeros((len(rewards), len(past.ahead) + 1, *self._reached.shape), np.float32)
            for take, (index, note) in product(range(len(rewards)), reversed(list(enumerate(past.ahead)))):
                if past.known[note - past.around.start]:
                    pitch = np.clip(past.pitches[take, note - past.around.start], *self.compass[[0, -1]])
                    by_pitch = np.where(self.compass == pitch, 0, FORBIDDEN).astype(np.float32)
                elif draft.roots[note] == note:
                    by_pitch = self.by_pitch[take, note] + draft.weights[note] * wanted[take]
                else:
                    continue  # it repeats a note that is still being chosen, so the values stop here
                by_step = self.by_step[note] + (factors[take] * self.contour.table[note] if self.contour else 0)
                values[take, index] = self._earlier(values[take, index + 1], by_pitch, by_step, rewards[take, index])
            self._last = past, values
        return self._last[1]

    def score(self, note: int, ids: np.ndarray) -> np.ndarray:
        """The change in value that each pitch brings."""
        past = self.echo.stretches.past(note, ids)
        values, index = self._values(past), note - past.ahead.start
        takes = np.arange(len(ids)) // self.echo.stretches.beams
        if not note:
            return values[takes[:, None], 1, 0, self._columns]
        last, before, after = self.echo.states(note, ids)
        promised = values[takes, index, before, self._columns.take(last, mode="clip")]
        return values[takes[:, None], index + 1, after, self._columns] - promised[:, None]
