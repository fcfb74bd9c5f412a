"""The JSON file of a profile, format 1. Profiles come from strangers, so every number in it is checked."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from upmt_hf.formats.song import MAX_NOTES
from upmt_hf.music.lead import NOTE_FIELDS, Bars, Lead
from upmt_hf.profile.recipe import Recipe
from upmt_hf.theory.chords import CHORD_NAMES, NO_CHORD

FORMAT: Literal[1] = 1
MAX_FAVORITES = 500
MAX_STEP = 2**21  # a day of music at 120 quarter notes a minute

Step = Annotated[int, Field(ge=-MAX_STEP, le=MAX_STEP)]
Checksum = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class StoredLead(_Record):
    """A `Lead`, in its units."""

    onsets: list[Step] = Field(min_length=1, max_length=MAX_NOTES)
    durations: list[Annotated[int, Field(ge=1, le=MAX_STEP)]]
    pitches: list[Annotated[int, Field(ge=0, le=127)]]
    velocities: list[Annotated[int, Field(ge=0, le=127)]]
    tempos: list[Annotated[int, Field(ge=1, le=999)]]
    chords: list[Annotated[int, Field(ge=NO_CHORD, lt=len(CHORD_NAMES))]]
    keys: list[Annotated[int, Field(ge=0, lt=24)]]
    bar_starts: list[Step] = Field(min_length=1, max_length=MAX_NOTES)
    bar_metres: list[tuple[Annotated[int, Field(ge=1, le=255)], Annotated[int, Field(ge=1, le=256)]]]
    first_bar: Literal[0, 1]

    @model_validator(mode="after")
    def _is_a_melody(self) -> Self:
        if len({len(getattr(self, name)) for name in NOTE_FIELDS}) > 1 or len(self.bar_starts) != len(self.bar_metres):
            raise ValueError("its lists differ in length")
        if (np.diff(self.onsets) <= 0).any() or (np.diff(self.bar_starts) <= 0).any():
            raise ValueError("its notes or bars are out of order")
        if self.onsets[0] < max(self.bar_starts[0], 0):
            raise ValueError("a note comes before the first bar")
        return self

    @staticmethod
    def fields_of(lead: Lead) -> dict[str, object]:
        """A Lead as JSON values."""
        bars = {"bar_starts": lead.bars.starts.tolist(), "bar_metres": lead.bars.metres.tolist()}
        return {name: getattr(lead, name).tolist() for name in NOTE_FIELDS} | bars | {"first_bar": int(lead.bars.first)}

    def lead(self) -> Lead:
        """The Lead that was stored."""
        bars = Bars(np.array(self.bar_starts), np.array(self.bar_metres), self.first_bar)
        return Lead(**{name: np.array(getattr(self, name)) for name in NOTE_FIELDS}, bars=bars)


class StoredBase(_Record):
    """The `Identity` of a base."""

    checksum: Checksum
    hub_id: str | None = Field(pattern=r"^[A-Za-z0-9_./-]{1,200}$")
    revision: str | None = Field(pattern=r"^[0-9a-f]{1,64}$")


class StoredAdapter(_Record):
    """The SHA-256 of the adapter's file, and the base that it was tuned on."""

    checksum: Checksum
    base: StoredBase


class StoredProfile(_Record):
    """The whole file."""

    format: Literal[1]
    recipe: Recipe
    adapter: StoredAdapter | None
    losses: list[float]
    favorites: list[StoredLead] = Field(min_length=1, max_length=MAX_FAVORITES)
