"""A melody cut into measures of note values, with the ties, triplets and beams that show the beat."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.render.sheet.timing import EIGHTH, HALF, QUARTER, WHOLE, bar_lines, cell_length, written_times
from upmt_hf.theory.metre import Metre, is_compound

PLAIN_VALUES = {
    WHOLE >> halvings: name
    for halvings, name in enumerate(("whole", "half", "quarter", "eighth", "16th", "32nd", "64th"))
}
_VALUES = sorted({*PLAIN_VALUES, *(plain * 3 // 2 for plain in PLAIN_VALUES if plain % 2 == 0)}, reverse=True)


@dataclass
class Figure:
    """One note head or rest. Times are divisions from the start of the measure.

    Attributes:
        note: The melody note that it is part of; None for a rest.
        triplet: The span of the triplet that it lies in.
        tied_from: Whether it continues the figure before.
        tied_on: Whether the next figure continues it.
        beams: MusicXML's word for each of its beams, outermost first.
    """

    start: int
    end: int
    note: int | None
    triplet: range | None = None
    tied_from: bool = False
    tied_on: bool = False
    beams: list[str] = field(default_factory=list)

    @property
    def value(self) -> int:
        """The length that it is drawn as."""
        return (self.end - self.start) * 3 // 2 if self.triplet else self.end - self.start

    @property
    def undotted(self) -> int:
        """Its value without the dot."""
        return self.value if self.value in PLAIN_VALUES else self.value * 2 // 3


@dataclass(frozen=True)
class Measure:
    """One bar, from division `start` of the song. A pickup's figures begin later than that."""

    number: int
    start: int
    metre: Metre
    figures: list[Figure]

    @property
    def is_silent(self) -> bool:
        """Whether it holds only rests."""
        return all(figure.note is None for figure in self.figures)


def written_beat(metre: Metre) -> int:
    """The divisions in a beat, which in compound time is three units."""
    return WHOLE // metre[1] * (3 if is_compound(metre) else 1)


def lay_measures(lead: Lead) -> list[Measure]:
    """The measures from the song's first bar to the end of its melody."""
    starts, ends = written_times(lead)
    lines = bar_lines(lead.bars)
    measures = []
    for bar in range(np.searchsorted(lines, ends[-1])):
        left, right = lines[bar : bar + 2].tolist()
        notes = range(np.searchsorted(ends, left, side="right"), np.searchsorted(starts, right))
        spans = [(int(starts[note]) - left, int(ends[note]) - left, note) for note in notes]
        metre = _written_metre(right - left, int(lead.bars.metres[bar, 1]))
        figures = list(_figures(spans, right - left, metre))
        number = bar + lead.bars.first
        if number == 0:
            figures = _pickup(spans, right - left, metre)
        _add_beams(figures, metre)
        measures.append(Measure(number, left, metre, figures))
    return [measure for measure in measures if measure.figures]


def _written_metre(length: int, unit: int) -> Metre:
    """A bar that is cut short gets a time signature of its real length."""
    unit = max(unit, WHOLE // math.gcd(length, WHOLE))
    return length * unit // WHOLE, unit


def _pickup(spans: list[tuple[int, int, int]], length: int, metre: Metre) -> list[Figure]:
    """The figures of a bar without its leading rests, but for those that complete a triplet."""
    figures = list(_figures(spans, length, metre))
    first = next((figure for figure in figures if figure.note is not None), None)
    opening = length if first is None else first.triplet.start if first.triplet else first.start
    return [figure for figure in figures if figure.start >= opening]


def _figures(spans: list[tuple[int, int, int]], length: int, metre: Metre) -> Iterator[Figure]:
    """The figures that fill a bar, given the (start, end, note) of the notes that sound in it."""
    edges = {0, length} | {time for start, end, _ in spans for time in (start, end) if 0 < time < length}
    triplets = {_triplet(edge, edges, length, metre) for edge in edges if edge % 3}
    edges |= {time for triplet in triplets for time in (triplet.start, triplet.stop)}
    for left, right in pairwise(sorted(edges)):
        start, end, note = next((span for span in spans if span[0] <= left < span[1]), (left, right, None))
        triplet = next((triplet for triplet in triplets if left in triplet), None)
        cuts = [left, right] if triplet else _cuts(left, right, metre, is_rest=note is None)
        for since, until in pairwise(cuts):
            sounds = note is not None
            yield Figure(since, until, note, triplet, sounds and since > start, sounds and until < end)


def _triplet(edge: int, edges: set[int], length: int, metre: Metre) -> range:
    """The widest triplet around an edge that lies off the straight grid."""
    widest = HALF if cell_length(metre[1]) == QUARTER else EIGHTH
    for size in (HALF, QUARTER):
        span = range(edge - edge % size, edge - edge % size + size)
        if size <= widest and span.stop <= length and all(time % (size // 3) == 0 for time in edges if time in span):
            return span
    return range(edge - edge % EIGHTH, edge - edge % EIGHTH + EIGHTH)


def _cuts(start: int, end: int, metre: Metre, is_rest: bool) -> list[int]:
    """The times at which a span is cut into the fewest values that leave the beat visible."""
    cuts = [start]
    while (time := cuts[-1]) < end:
        cuts.append(time + next(v for v in _VALUES if time + v <= end and _is_legible(time, v, metre, is_rest)))
    return cuts


def _is_legible(time: int, value: int, metre: Metre, is_rest: bool) -> bool:
    """Whether engravers write this value at this place in the bar."""
    count, unit = metre[0], WHOLE // metre[1]
    beat = written_beat(metre)
    if is_compound(metre):
        if time % beat + value > beat or value == beat:
            return time % beat == 0 and value % beat == 0 and time % (2 * beat) + value % (2 * beat) <= 2 * beat
        count, time = 3, time % beat  # within the beat, it is a small bar of three
    if count % 2 and value >= unit and time % unit == 0:
        return value == unit or not is_rest
    if count % 2 and time % unit + value > unit:
        return not is_rest and value == unit and time == unit // 2
    if is_rest:
        return time % value == 0 if value in PLAIN_VALUES else value < QUARTER and time % (value * 4 // 3) == 0
    plain = value if value in PLAIN_VALUES else value * 2 // 3
    return 2 * time % plain == 0 and time % (2 * plain) + value <= 2 * plain


def _add_beams(figures: list[Figure], metre: Metre) -> None:
    """Beam the short notes of each beat together; four plain eighths share a beam."""
    width = 3 * EIGHTH if metre == (3, 8) else written_beat(metre) if is_compound(metre) and metre[1] > 4 else QUARTER
    eighths = [figure.start // HALF for figure in figures if _is_beamed(figure) and figure.end - figure.start == EIGHTH]

    def group(figure: Figure) -> int | None:
        if width == QUARTER and metre[0] % 2 == 0 and eighths.count(figure.start // HALF) == 4:
            return figure.start // HALF * HALF
        return figure.start // width * width if _is_beamed(figure) else None

    for place, members in groupby(figures, key=group):
        if place is not None and len(beamed := list(members)) > 1:
            depths = [0, *((QUARTER // figure.undotted).bit_length() - 1 for figure in beamed), 0]
            for figure, before, depth, after in zip(beamed, depths, depths[1:], depths[2:], strict=False):
                figure.beams = [_beam(before > level, after > level, before == 0) for level in range(depth)]


def _is_beamed(figure: Figure) -> bool:
    return figure.note is not None and figure.value < QUARTER


def _beam(from_left: bool, to_right: bool, is_first: bool) -> str:
    if from_left:
        return "continue" if to_right else "end"
    return "begin" if to_right else "forward hook" if is_first else "backward hook"
