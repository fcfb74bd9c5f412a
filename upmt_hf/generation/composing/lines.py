"""A batch of lines as tokens: a row for each, in which the model's choices alternate with cues."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from upmt_hf.generation.composing.briefs import Brief
from upmt_hf.model.line_tokens import (
    BEFORE,
    CHORD,
    GAP,
    HEADER,
    LEFT,
    NOTE,
    NOTHING,
    OPENER,
    PITCH,
    POSITION,
    chord_step,
)
from upmt_hf.model.remi import VALUES, remi

GAPS, PITCHES = VALUES["Duration"], VALUES["Pitch"]
KINDS = {GAP: "Duration", PITCH: "Pitch"}


@dataclass(frozen=True, eq=False)
class Draft:
    """The lines so far. Times are steps from each line's first onset, and pitches are in the model's key.

    Attributes:
        event: Which of a note's tokens comes next: `GAP`, `PITCH` or a cue.
        gaps: (rows, notes so far), including this note's once it is chosen.
        pitches: (rows, earlier notes).
        onset: (rows,), of this note.
        before: (rows,), the pitch before the line; -1 if it is not known.
        left: (rows,), until the last onset; negative once a line is over.
    """

    event: int
    gaps: np.ndarray
    pitches: np.ndarray
    onset: np.ndarray
    before: np.ndarray
    left: np.ndarray

    @cached_property
    def last(self) -> list[int]:
        """Each row's latest pitch."""
        return (self.pitches[:, -1] if self.pitches.size else self.before).tolist()

    @cached_property
    def steps(self) -> list[list[int]]:
        """Each row's intervals so far, from the note before the line if that is known."""
        steps = np.diff(self.pitches, prepend=self.before[:, None]).tolist()
        return [row[before < 0 :] for row, before in zip(steps, self.before.tolist(), strict=True)]


class LineTemplate:
    """The tokens that several briefs settle, and the choices that they leave to the model.

    Args:
        briefs: One for each row.
        events: What the model chooses. Without "position" or "pitch", the input's own rhythm or pitches are held.
        reminder: Tokens that come before every row.
    """

    def __init__(self, briefs: list[Brief], events: tuple[str, ...], reminder: np.ndarray | None = None) -> None:
        self.briefs, tokens = briefs, remi()
        self.open_events = [event for event, name in ((GAP, "position"), (PITCH, "pitch")) if name in events]
        self.spans = np.array([brief.span for brief in briefs])
        self._rows = np.arange(len(briefs))
        self._lefts, self._positions, self._chords = (
            stacked([getattr(brief.cues, name) for brief in briefs]) for name in ("lefts", "positions", "chords")
        )
        self._last_gaps = tokens.ids("Duration", np.array([brief.own.durations[-1] for brief in briefs]))
        self._endings = np.array([-1 if brief.ending is None else brief.ending for brief in briefs])
        self._own_gaps = stacked([np.append(np.diff(b.own.onsets), b.own.durations[-1]) for b in briefs])
        self._own_pitches = stacked([_pitch_by_step(brief) for brief in briefs])
        self._values = np.zeros(len(tokens), int)
        for kind in KINDS.values():
            self._values[tokens.ids_of(kind)] = VALUES[kind]

        self._headers = np.array([brief.cues.header for brief in briefs])
        befores = self._headers[:, BEFORE]
        self._befores = np.where(befores == tokens[NOTHING], -1, self._values[befores])
        if reminder is None:
            self._headers[:, OPENER] = tokens["BOS_None"]
        else:
            self._headers = np.hstack([np.tile(reminder, (len(briefs), 1)), self._headers])
        self.shared = self._headers.shape[1] - HEADER
        self.max_length = self._headers.shape[1] + NOTE * (int(self.spans.max()) + 1) + 1
        self._read: tuple[np.ndarray, Draft] | None = None

    def prompt(self) -> Tensor:
        """Everything before the first choice: (rows, tokens)."""
        return torch.from_numpy(self.continued(self._headers))

    def read(self, ids: np.ndarray) -> Draft:
        """What (rows, tokens) `ids` have written. Every processor asks, so the last answer is kept."""
        last = self._read
        if last and last[0].shape == ids.shape and (last[0] == ids).all():
            return last[1]
        notes = ids[:, self._headers.shape[1] :]
        count, event = divmod(notes.shape[1], NOTE)
        gaps = self._values[notes[:, GAP::NOTE]]
        if GAP not in self.open_events:  # not every gap has a token of its own
            gaps = self._own_gaps[:, : gaps.shape[1]]
        onset = gaps[:, :count].sum(axis=1)
        draft = Draft(event, gaps, self._values[notes[:, PITCH::NOTE]], onset, self._befores, self.spans - onset)
        self._read = ids, draft
        return draft

    def forced(self, ids: np.ndarray) -> np.ndarray:
        """Each row's next token, or -1 where the model chooses it."""
        draft = self.read(ids)
        return self._forced(draft.event, draft.onset, draft.gaps.shape[1], draft.gaps[:, -1:].sum(axis=1))

    def _forced(self, event: int, onset: np.ndarray, note: int, gap: np.ndarray) -> np.ndarray:
        tokens, rows = remi(), self._rows
        step, is_last = np.minimum(onset, self.spans), onset == self.spans
        if event == LEFT:
            forced = self._lefts[rows, step]
        elif event == POSITION:
            forced = self._positions[rows, step]
        elif event == CHORD:
            forced = self._chords[rows, chord_step(step, gap)]
        elif event == GAP and GAP in self.open_events:
            forced = np.where(is_last, self._last_gaps, -1)
        elif event == GAP:
            forced = tokens.ids("Duration", self._own_gaps[:, min(note, self._own_gaps.shape[1] - 1)])
        elif PITCH in self.open_events:
            forced = np.where(is_last & (self._endings >= 0), tokens.ids("Pitch", self._endings), -1)
        else:
            forced = tokens.ids("Pitch", self._own_pitches[rows, step])
        return np.where(onset > self.spans, tokens["EOS_None"], forced)

    def allowed(self, ids: np.ndarray) -> np.ndarray:
        """Which tokens may come next: (rows, vocabulary)."""
        draft, forced = self.read(ids), self.forced(ids)
        allowed = np.zeros((len(ids), len(remi())), bool)
        if draft.event in KINDS:
            in_time = draft.left[:, None] >= GAPS if draft.event == GAP else True
            allowed[:, remi().ids_of(KINDS[draft.event])] = (forced < 0)[:, None] & in_time
        allowed[forced >= 0, forced[forced >= 0]] = True
        return allowed

    def continued(self, ids: np.ndarray) -> np.ndarray:
        """The ids with every token that follows before some row has a choice, or all are over."""
        while self.unfinished(ids).size and (forced := self.forced(ids)).min() >= 0:
            ids = np.column_stack([ids, forced])
        return ids

    def unfinished(self, ids: np.ndarray) -> np.ndarray:
        """The rows that are not over."""
        return np.flatnonzero(self.read(ids).left >= 0)

    def notes(self, ids: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The onsets and pitches of each finished row."""
        draft = self.read(ids)
        onsets = np.cumsum(draft.gaps, axis=1) - draft.gaps
        counts = (onsets == self.spans[:, None]).argmax(axis=1) + 1
        return [(onsets[row, :count], draft.pitches[row, :count]) for row, count in enumerate(counts)]


def stacked(rows: list[np.ndarray]) -> np.ndarray:
    """Arrays of different lengths as one, each going on with its last value."""
    table = np.empty((len(rows), max(map(len, rows))), rows[0].dtype)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)], line[len(row) :] = row, row[-1]
    return table


def _pitch_by_step(brief: Brief) -> np.ndarray:
    own = brief.own
    return np.repeat(own.pitches, np.diff(own.onsets, append=own.onsets[-1] + 1)) + brief.appearances[0].shift
