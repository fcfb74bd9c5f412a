"""A score as it is written, whatever its format. Times are quarter notes from the start of a bar."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from upmt_hf.errors import SongError
from upmt_hf.theory.metre import Metre

MAX_WRITTEN_NOTES = 40_000

Sign = Literal["segno", "coda", "fine", "da capo", "dal segno"]


@dataclass
class Staff:
    """One staff, or one voice of an ABC tune. `program` is General MIDI's, from 0, if the score gives one."""

    name: str
    program: int | None = None
    is_drum: bool = False


@dataclass
class Note:
    """A note head at its sounding pitch.

    Attributes:
        staff: An index into the score's staves.
        voice: 0 for the first voice of its staff in its bar.
        tied: Whether a tie leads on from it.
        verses: Its syllable in each verse, counted from 1. One that ends a word ends in a space.
    """

    staff: int
    voice: int
    start: Fraction
    length: Fraction
    pitch: int
    tied: bool = False
    verses: dict[int, str] = field(default_factory=dict)


@dataclass
class Bar:
    """What lies between two bar lines, on all staves.

    Attributes:
        metre: The time signature in force, if any.
        key: The sharps in force, flats being negative, and whether the key is minor.
        tempos: Quarter notes a minute, by the time at which they start.
        chords: Chord symbols, likewise.
        opens_repeat: Whether a repeat sign stands at its start.
        times: How often the music up to its end is played: 1 unless it ends in a repeat sign.
        ending: The passes that play the ending which starts here.
        ends_strain: Whether a later repeat that has no opening sign goes back no further than its end.
    """

    length: Fraction = Fraction()
    notes: list[Note] = field(default_factory=list)
    metre: Metre | None = None
    key: tuple[int, bool] | None = None
    tempos: dict[Fraction, float] = field(default_factory=dict)
    chords: dict[Fraction, str] = field(default_factory=dict)
    opens_repeat: bool = False
    times: int = 1
    ending: tuple[int, ...] = ()
    ends_strain: bool = False
    signs: set[Sign] = field(default_factory=set)


@dataclass
class Score:
    """A whole score, and what its reader has to tell the user."""

    title: str
    staves: list[Staff]
    bars: list[Bar]
    notices: list[str] = field(default_factory=list)


def check_size(count: int, limit: int, things: str) -> None:
    """Refuse a score with too many of something."""
    if count > limit:
        raise SongError(f"the score has more than the limit of {limit:,} {things}")
