"""A Lead: the melody on a beat grid, with its chords, keys, lines and sections. Everything musical works on this."""

from bisect import bisect
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from upmt_hf.theory.chords import moved
from upmt_hf.theory.chroma import Notes
from upmt_hf.theory.indexing import latest, members, nearest
from upmt_hf.theory.metre import STEPS, Metre, bar_length, beat_length, is_compound
from upmt_hf.theory.timeline import Timeline

NOTE_FIELDS = ("onsets", "durations", "pitches", "velocities", "tempos", "line_starts")
FASTEST = 999  # quarter notes a minute
DOWNBEAT, MID_BAR, ON_BEAT, ON_EIGHTH = 1.0, 0.75, 0.5, 0.25  # metrical weights


@dataclass(frozen=True, eq=False)
class Bars:
    """Bar lines.

    Attributes:
        starts: The step at which each bar starts. The first is not after any note.
        metres: Each bar's (numerator, denominator).
        first: The number of the first bar: 0 for a pickup, otherwise 1.
        seconds: When each bar starts in the file, if that is known.
    """

    starts: np.ndarray
    metres: np.ndarray
    first: int = 1
    seconds: np.ndarray | None = None

    def index(self, steps: np.ndarray) -> np.ndarray:
        """Which bar holds each step."""
        return latest(self.starts, steps)

    def number(self, steps: np.ndarray) -> np.ndarray:
        """The bar of each step, numbered as in a score."""
        return self.index(steps) + self.first

    def beats(self) -> np.ndarray:
        """The step of every beat: each quarter note of a bar, or each dotted quarter in 6/8 and its like."""
        count, unit = self.metres.T
        lengths = np.append(np.diff(self.starts), bar_length((count[-1], unit[-1])))
        beat = np.where(is_compound((count, unit)) & (unit >= 8), 3 * STEPS // 2, STEPS)
        bar, rank = members(np.maximum(lengths // beat, 1))
        return self.starts[bar] + beat[bar] * rank

    def accent(self, steps: np.ndarray) -> np.ndarray:
        """Metrical weight, from `DOWNBEAT` to `ON_EIGHTH`, and 0 between the eighths."""
        bar = self.index(steps)
        position = steps - self.starts[bar]
        count, unit = self.metres[bar].T
        beat, length = beat_length((count, unit)), bar_length((count, unit))
        middle = (position == length // 2) & (position % beat == 0)
        levels = [position == 0, middle, position % beat == 0, position % (STEPS // 2) == 0]
        return np.select(levels, [DOWNBEAT, MID_BAR, ON_BEAT, ON_EIGHTH], 0.0)


@dataclass(frozen=True)
class Section:
    """A verse, chorus or other part of a song that has a melody.

    Attributes:
        start: The step of its first bar line as heard, even where the file's bar lines are out. Pickups come before it.
        end: The step after its last bar.
        label: A capital letter, shared by sections that repeat each other.
        chorus: Whether it is the song's chorus.
    """

    start: int
    end: int
    label: str
    chorus: bool = False


@dataclass(frozen=True, eq=False)
class Lead:
    """A melody. Each array has one entry a note, in time order; a slice takes some notes and keeps all the rest.

    Attributes:
        onsets: In steps, strictly increasing.
        durations: In steps, at least 1.
        pitches: MIDI note numbers.
        velocities: MIDI velocities.
        tempos: Quarter notes a minute.
        line_starts: True for the first note of each line: what is sung in one breath, with its pickup.
        harmony: The chords, also under rests (see `theory.chords`).
        tonality: The keys (see `theory.keys`).
        bars: The file's bar lines.
        sections: In time order, without overlap. Introductions and interludes lie between them.
    """

    onsets: np.ndarray
    durations: np.ndarray
    pitches: np.ndarray
    velocities: np.ndarray
    tempos: np.ndarray
    line_starts: np.ndarray
    harmony: Timeline
    tonality: Timeline
    bars: Bars
    sections: tuple[Section, ...] = ()

    def __len__(self) -> int:
        return len(self.pitches)

    def __getitem__(self, notes: slice | np.ndarray) -> Self:
        return replace(self, **{field: getattr(self, field)[notes] for field in NOTE_FIELDS})

    @cached_property
    def notes(self) -> Notes:
        """The notes timed in quarter notes."""
        return Notes(self.onsets / STEPS, (self.onsets + self.durations) / STEPS, self.pitches)

    @cached_property
    def chords(self) -> np.ndarray:
        """The chord under each note. A syncopated note belongs to the chord that it is held into."""
        return self.harmony.at(self.onsets + np.minimum(self.durations // 2, STEPS // 2))

    @cached_property
    def keys(self) -> np.ndarray:
        """The key in force at each note."""
        return self.tonality.at(self.onsets)

    @cached_property
    def lines(self) -> list[range]:
        """The notes of each line. The first note always starts one."""
        starts = np.flatnonzero(self.line_starts[1:]) + 1
        return [range(start, stop) for start, stop in pairwise([0, *starts.tolist(), len(self)])]

    @cached_property
    def section_notes(self) -> list[range]:
        """The notes of each section. It opens with the line that starts nearest its bar line, often with a pickup."""
        firsts = np.array([line.start for line in self.lines])
        starts = firsts[nearest(self.onsets[firsts], np.array([section.start for section in self.sections[1:]]))]
        return [range(*span) for span in pairwise([0, *starts.tolist(), len(self)])][: len(self.sections)]

    @cached_property
    def key(self) -> int:
        """The key of most notes."""
        return int(np.bincount(self.keys).argmax())

    @cached_property
    def metre(self) -> Metre:
        """The metre of most notes."""
        metres, notes = np.unique(self.bars.metres[self.bars.index(self.onsets)], axis=0, return_counts=True)
        count, unit = metres[notes.argmax()].tolist()
        return count, unit

    @cached_property
    def gaps(self) -> np.ndarray:
        """Steps from each onset to the next; for the last note, its duration."""
        return np.append(np.diff(self.onsets), self.durations[-1])

    @cached_property
    def accents(self) -> np.ndarray:
        """The metrical weight of each onset."""
        return self.bars.accent(self.onsets)

    @cached_property
    def bar_numbers(self) -> np.ndarray:
        """The bar of each onset, numbered as in a score."""
        return self.bars.number(self.onsets)

    def seconds(self, steps: np.ndarray) -> np.ndarray:
        """When some steps sound in the file. Without `bars.seconds`, that is reckoned from the tempos."""
        starts = self.bars.starts
        paces = 60 / STEPS / self.tempos[self.sounding_at(starts)]
        times = self.bars.seconds
        if times is None:
            times = np.append(0, np.cumsum(np.diff(starts) * paces[:-1]))
        return np.interp(steps, starts, times) + np.maximum(steps - starts[-1], 0) * paces[-1]

    def bar_line_near(self, step: int) -> int:
        """The nearest bar line as heard: the file's, moved as far as the section's start is from one of them."""
        section = bisect(self.sections, step, key=lambda section: section.start) - 1
        start = self.sections[max(section, 0)].start if self.sections else self.bars.starts[0]
        late = start - self.bars.starts[self.bars.index(np.array(start))]
        bar = self.bars.index(step - late)
        lines = self.bars.starts[bar : bar + 2][::-1] + late
        return int(lines[np.abs(lines - step).argmin()])

    def sounding_at(self, steps: np.ndarray) -> np.ndarray:
        """The note last struck at each step; the first note for steps before it."""
        return latest(self.onsets, steps)

    def transposed(self, semitones: int | np.ndarray | Timeline) -> Self:
        """The same tune, chords and keys moved by one amount, by one for each note, or by a timeline of amounts."""
        if not isinstance(semitones, Timeline):
            semitones = Timeline.of(self.onsets, np.broadcast_to(semitones, len(self)))
        return replace(
            self,
            pitches=self.pitches + semitones.at(self.onsets),
            harmony=_moved(self.harmony, semitones),
            tonality=_moved(self.tonality, semitones),
        )


def _moved(codes: Timeline, semitones: Timeline) -> Timeline:
    starts = np.union1d(codes.starts, semitones.starts)
    return Timeline.of(starts, moved(codes.at(starts), semitones.at(starts)))
