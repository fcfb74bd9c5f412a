"""A favorite's Lead as a profile stores it: numbers and section letters, never lyrics or names."""

from dataclasses import asdict
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from upmt_hf.formats.song import MAX_NOTES
from upmt_hf.music.lead import FASTEST, NOTE_FIELDS, Bars, Lead, Section
from upmt_hf.music.structure.outline import outlined
from upmt_hf.theory.chords import CHORD_NAMES, NO_CHORD
from upmt_hf.theory.keys import KEYS
from upmt_hf.theory.timeline import Timeline

MAX_STEP = 2**21  # a day of music at 120 quarter notes a minute

Step = Annotated[int, Field(ge=-MAX_STEP, le=MAX_STEP)]
Chord = Annotated[int, Field(ge=NO_CHORD, lt=len(CHORD_NAMES))]
Key = Annotated[int, Field(ge=0, lt=len(KEYS))]
_NOTE_LISTS = tuple(name for name in NOTE_FIELDS if name != "line_starts")


class Record(BaseModel):
    """A part of the file, with no field that we do not know."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Melody(Record):
    """The notes and bars, which every format has, in the units of `Lead`."""

    onsets: list[Step] = Field(min_length=1, max_length=MAX_NOTES)
    durations: list[Annotated[int, Field(ge=1, le=MAX_STEP)]]
    pitches: list[Annotated[int, Field(ge=0, le=127)]]
    velocities: list[Annotated[int, Field(ge=0, le=127)]]
    tempos: list[Annotated[int, Field(ge=1, le=FASTEST)]]
    bar_starts: list[Step] = Field(min_length=1, max_length=MAX_NOTES)
    bar_metres: list[tuple[Annotated[int, Field(ge=1, le=255)], Annotated[int, Field(ge=1, le=256)]]]
    first_bar: Literal[0, 1]
    bar_seconds: list[float] | None = None

    @model_validator(mode="after")
    def _is_a_melody(self) -> Self:
        if len({len(getattr(self, name)) for name in _NOTE_LISTS}) > 1 or len(self.bar_starts) != len(self.bar_metres):
            raise ValueError("its lists differ in length")
        if not _increasing(self.onsets) or not _increasing(self.bar_starts):
            raise ValueError("its notes or bars are out of order")
        if self.bar_seconds is not None and len(self.bar_seconds) != len(self.bar_starts):
            raise ValueError("its lists differ in length")
        if self.onsets[0] < max(self.bar_starts[0], 0):
            raise ValueError("a note comes before the first bar")
        return self

    def _lead(self, lines: list[int], harmony: Timeline, tonality: Timeline, sections: tuple[Section, ...]) -> Lead:
        notes = (np.array(getattr(self, name)) for name in _NOTE_LISTS)
        line_starts = np.isin(np.arange(len(self.onsets)), lines)
        seconds = None if self.bar_seconds is None else np.array(self.bar_seconds)
        bars = Bars(np.array(self.bar_starts), np.array(self.bar_metres), self.first_bar, seconds)
        onsets, durations, pitches, velocities, tempos = notes
        return Lead(onsets, durations, pitches, velocities, tempos, line_starts, harmony, tonality, bars, sections)


class StoredSection(Record):
    """A `Section`."""

    start: Step
    end: Annotated[int, Field(le=3 * MAX_STEP)]
    label: str = Field(pattern=r"^[A-Z]$")
    chorus: bool


class StoredLead(_Melody):
    """A `Lead` in format 2. `lines` holds each line's first note; `harmony` and `tonality` hold (step, code)."""

    lines: list[int] = Field(max_length=MAX_NOTES)
    harmony: list[tuple[Step, Chord]] = Field(min_length=1, max_length=MAX_NOTES)
    tonality: list[tuple[Step, Key]] = Field(min_length=1, max_length=MAX_NOTES)
    sections: list[StoredSection] = Field(max_length=MAX_NOTES)

    @model_validator(mode="after")
    def _has_a_form(self) -> Self:
        if not _increasing([-1, *self.lines, len(self.onsets)]):
            raise ValueError("its lines do not fit its notes")
        if not all(_increasing([step for step, _ in changes]) for changes in (self.harmony, self.tonality)):
            raise ValueError("its chords or keys are out of order")
        if not _increasing([edge for section in self.sections for edge in (section.start, section.end - 0.5)]):
            raise ValueError("its sections are empty or overlap")
        return self

    @staticmethod
    def fields_of(lead: Lead) -> dict[str, Any]:
        """A Lead as JSON values."""
        return {name: getattr(lead, name).tolist() for name in _NOTE_LISTS} | {
            "bar_starts": lead.bars.starts.tolist(),
            "bar_metres": lead.bars.metres.tolist(),
            "first_bar": int(lead.bars.first),
            "bar_seconds": None if lead.bars.seconds is None else lead.bars.seconds.tolist(),
            "lines": [line.start for line in lead.lines],
            "harmony": np.column_stack([lead.harmony.starts, lead.harmony.values]).tolist(),
            "tonality": np.column_stack([lead.tonality.starts, lead.tonality.values]).tolist(),
            "sections": [asdict(section) for section in lead.sections],
        }

    def lead(self) -> Lead:
        """The Lead that was stored."""
        harmony, tonality = (Timeline(*np.array(changes).T) for changes in (self.harmony, self.tonality))
        sections = tuple(Section(**section.model_dump()) for section in self.sections)
        return self._lead(self.lines, harmony, tonality, sections)


class FormatOneLead(_Melody):
    """A Lead in format 1, which had a chord and a key for each note, and neither lines nor sections."""

    chords: list[Chord]
    keys: list[Key]

    @model_validator(mode="after")
    def _has_one_for_each_note(self) -> Self:
        if not len(self.onsets) == len(self.chords) == len(self.keys):
            raise ValueError("its lists differ in length")
        return self

    def lead(self) -> Lead:
        """The Lead that was stored, with the lines and sections that are heard in it."""
        harmony, tonality = (Timeline.of(self.onsets, values) for values in (self.chords, self.keys))
        return outlined(self._lead([0], harmony, tonality, ()))


def _increasing(values: list[int] | list[float]) -> bool:
    return all(earlier < later for earlier, later in pairwise(values))
