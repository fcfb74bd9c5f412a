"""Would a listener know the two songs in an output? Sections, lines and keys are those that the package finds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from itertools import accumulate
from operator import and_

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from measures.likeness import QUOTE, QUOTE_GAPS
from upmt_hf.music.lead import Lead, Section
from upmt_hf.music.structure.hooks import pattern_places
from upmt_hf.theory.keys import relative_major
from upmt_hf.theory.metre import STEPS

WHOLE = 16  # notes that count as a whole line, however long the line is
SPEEDS = (1, 0.5, 2)
SLACK = 1  # steps by which a time may be out
STRETCH = 16 * STEPS  # over which heights are compared: four bars of 4/4
SMOOTHING = 0.3  # added to each count of a habit


@dataclass(frozen=True)
class Appearance:
    """What is right about one place where a melody has the intervals that open a section of another song."""

    opening: bool
    in_rhythm: bool
    whole: bool
    in_place: bool
    on_degrees: bool
    chorus: bool


LADDER = [field.name for field in fields(Appearance)]


def _openings(lead: Lead) -> list[tuple[int, Section]]:
    """The first note of each section that returns, or of every section if none does."""
    counts = Counter(section.label for section in lead.sections)
    least = min(2, max(counts.values(), default=0))
    return [
        (notes.start, section)
        for section, notes in zip(lead.sections, lead.section_notes, strict=True)
        if counts[section.label] >= least and len(notes) >= QUOTE
    ]


def _degrees(melody: Lead) -> np.ndarray:
    """Semitones above the tonic, a minor key counting as its relative major."""
    return (melody.pitches - relative_major(melody.keys)) % 12


def _appearances(melody: Lead, song: Lead, quoted: Lead) -> Iterator[tuple[int, Appearance]]:
    """Each note at which `melody`, set in the sections of `song`, starts an opening of `quoted`."""
    places, intervals = pattern_places(melody.pitches, QUOTE), np.diff(quoted.pitches)
    bar_lines = np.array([section.start for section in song.sections])
    degrees, own_degrees = _degrees(melody), _degrees(quoted)
    for first, section in _openings(quoted):
        breath = next(line.stop for line in quoted.lines if line.stop >= first + QUOTE)
        line = intervals[first : min(breath, first + WHOLE) - 1]
        for start in places.get(tuple(line[: QUOTE - 1].tolist()), []):
            errors = np.abs(
                melody.gaps[start : start + QUOTE - 1] - np.outer(SPEEDS, quoted.gaps[first : first + QUOTE - 1])
            )
            agreeing = (errors <= SLACK).sum(axis=1)
            bar_line = melody.onsets[start] + (section.start - quoted.onsets[first]) * SPEEDS[agreeing.argmax()]
            yield (
                start,
                Appearance(
                    opening=True,
                    in_rhythm=agreeing.max() >= QUOTE_GAPS,
                    whole=np.array_equal(np.diff(melody.pitches[start : start + len(line) + 1]), line),
                    in_place=(np.abs(bar_lines - bar_line) <= SLACK).any(),
                    on_degrees=degrees[start] == own_degrees[first],
                    chorus=section.chorus,
                ),
            )


def recognition(melody: Lead, song: Lead, favorite: Lead) -> dict[str, float]:
    """The `LADDER`, and `input_heard`.

    A rung is 1 if two places meet it and all the rungs before it. `input_heard` is 1 if an opening of the input is
    still there in its rhythm.
    """
    reached: dict[str, set[int]] = {rung: set() for rung in LADDER}
    for start, appearance in _appearances(melody, song, favorite):
        for rung, holds in zip(LADDER, accumulate(astuple(appearance), and_), strict=True):
            if holds:
                reached[rung].add(start)
    twice = {rung: float(bool(starts) and max(starts) - min(starts) >= QUOTE) for rung, starts in reached.items()}
    return twice | {"input_heard": float(any(each.in_rhythm for _, each in _appearances(melody, song, song)))}


def new_notes(melody: Lead, sources: list[Lead]) -> np.ndarray:
    """Which notes are in no run of eight that a source has, in any key."""
    is_new, known = np.ones(len(melody), bool), [pattern_places(source.pitches, QUOTE) for source in sources]
    for pattern, starts in pattern_places(melody.pitches, QUOTE).items():
        if any(pattern in patterns for patterns in known):
            is_new[np.add.outer(starts, np.arange(QUOTE))] = False
    return is_new


def _habits(melody: Lead, chosen: np.ndarray) -> Counter[str]:
    """How the chosen notes move and fall in the beat. A bar that comes again counts once."""
    degrees, gaps = _degrees(melody), np.minimum(melody.gaps, 2 * STEPS)
    rows = np.column_stack([degrees[:-1], np.diff(melody.pitches), melody.onsets[:-1] % STEPS, gaps[:-1], gaps[1:]])
    usable, bars = chosen[:-1] & chosen[1:], melody.bar_numbers[:-1]
    distinct = {tuple(map(tuple, rows[usable & (bars == bar)].tolist())) for bar in np.unique(bars)}
    habits: Counter[str] = Counter()
    for degree, step, phase, gap, next_gap in (row for bar in distinct for row in bar):
        habits.update([f"on {degree}", f"from {degree} by {step}", f"at {phase} for {gap}", f"{gap} then {next_gap}"])
    return habits


class Manners:
    """A naive Bayes classifier that tells favorites apart by their habits."""

    def __init__(self, favorites: list[Lead]) -> None:
        habits = [_habits(lead, np.ones(len(lead), bool)) for lead in favorites]
        # Each is scaled to one length, or the smoothing would favor the long ones.
        length = np.mean([each.total() for each in habits])
        self.classifier = make_pipeline(DictVectorizer(), MultinomialNB(alpha=SMOOTHING, fit_prior=False))
        weights = [length / max(each.total(), 1) for each in habits]
        self.classifier.fit(habits, np.arange(len(habits)), multinomialnb__sample_weight=weights)

    def nearest(self, melody: Lead, chosen: np.ndarray) -> int | None:
        """The favorite that some notes point to; None if there are none."""
        habits = _habits(melody, chosen)
        return int(self.classifier.predict([habits])[0]) if habits else None


def rise(melody: Lead, song: Lead) -> float:
    """The correlation of the two melodies' heights over the stretches that both sing in; 0 if either is level."""
    new, old = melody.onsets // STRETCH, song.onsets // STRETCH
    heights = np.array(
        [[melody.pitches[new == at].mean(), song.pitches[old == at].mean()] for at in np.intersect1d(new, old)]
    )
    return float(np.corrcoef(heights.T)[0, 1]) if len(heights) and np.ptp(heights, axis=0).all() else 0.0
