"""Laying a hook over one place in the input: its rhythm, its pitches, the notes that it replaces, and the cost."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import mode

import numpy as np

from upmt_hf.generation import weights
from upmt_hf.generation.passage import Passage, Source
from upmt_hf.generation.planning.carrying import carried
from upmt_hf.generation.planning.places import Place
from upmt_hf.generation.planning.rebar import groups, rebarred
from upmt_hf.generation.scope import Scope
from upmt_hf.generation.taste import Wanted
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import rhythm_agreement
from upmt_hf.theory.chords import moved
from upmt_hf.theory.keys import key_shift
from upmt_hf.theory.metre import STEPS, Metre

DEGREES = (0, 5, 7)  # semitones from a hook's own scale degrees; a fourth or fifth away it stays almost in the key
SHORTEST_REST_OF_LINE = 3  # notes; fewer are not worth a breath of their own
BREATH = STEPS // 4  # steps from the last onset of one line to the first of the next, at least
_SHORTEST_HOLD = STEPS // 2
_LONGEST_HOLD = 4 * STEPS
_METRE_BARS = 4
_PLAIN_GAPS = (2, 3, 4, 6, 8, 9, 12, 18, 24, 36, 48)  # steps that one note value shows, dotted or in a triplet


@dataclass(frozen=True, eq=False)
class Shape:
    """One way to play a hook. The same at every repeat of a place.

    Attributes:
        wanted: The hook.
        times: Its onsets and its end, in steps from the downbeat; None to put it on the input's own rhythm.
        degree: One of `DEGREES`.
    """

    wanted: Wanted
    times: np.ndarray | None
    degree: int


def shapes(scope: Scope, wanted: Wanted, place: Place) -> Iterator[Shape]:
    """Every way that the options allow to play a hook at a place."""
    options, favorite, notes = scope.options, wanted.lead, wanted.hook.notes
    rhythms: list[np.ndarray | None] = [None]
    if "position" in options.events:
        end = favorite.onsets[notes[-1]] + favorite.durations[notes[-1]]
        times = np.append(favorite.onsets[notes], end) - wanted.hook.downbeat
        times -= _lag(times[:-1])
        rhythms = [*rebarred(times, _metre(favorite, wanted.hook.downbeat), _metre(scope.lead, place.downbeat))]
    constrained = options.range or not options.moves_backing
    for rhythm in rhythms:
        for degree in DEGREES if constrained and "pitch" in options.events else DEGREES[:1]:
            yield Shape(wanted, rhythm, degree)


def quote(scope: Scope, shape: Shape, place: Place, vacant: np.ndarray) -> tuple[Passage, float] | None:
    """A hook at a place, and its cost; None if it would need notes that are not `vacant`, or pitches out of range."""
    laid = (
        _on_own_rhythm(scope, shape, place, vacant) if shape.times is not None else _on_held_rhythm(scope, shape, place)
    )
    if laid is None or not vacant[laid[0].replaces.start : laid[0].replaces.stop].all():
        return None
    passage, cost = laid
    if "pitch" in scope.options.events:
        if (pitched := _pitched(scope, shape, passage, place)) is None:
            return None
        passage, cost = pitched[0], cost + pitched[1]
    sung = passage.with_notes_for(scope.syllables(passage.replaces))
    return sung, cost + weights.CUT_SHORT * (len(sung) - len(passage))


def _lag(onsets: np.ndarray) -> int:
    """The steps by which a line is sung behind the beat throughout, which is no part of its rhythm."""
    late = onsets % (STEPS // 4)
    return int(late[0]) if (late == late[0]).all() else 0


def _metre(lead: Lead, step: int) -> Metre:
    """The metre that is felt from a bar line on. A single odd bar, which files often have there, is not."""
    bar = int(lead.bars.index(np.array(step + STEPS)))
    return mode(map(tuple, lead.bars.metres[max(bar - 1, 0) : bar + _METRE_BARS].tolist()))


def _source(wanted: Wanted, in_rhythm: bool) -> Source:
    return Source(wanted.favorite, wanted.rank, wanted.hook.notes, in_rhythm)


def _on_own_rhythm(scope: Scope, shape: Shape, place: Place, vacant: np.ndarray) -> tuple[Passage, float] | None:
    assert shape.times is not None
    lead, favorite, notes = scope.lead, shape.wanted.lead, shape.wanted.hook.notes
    onsets = shape.times[:-1] + place.downbeat
    song_end = lead.onsets[-1] + lead.durations[-1]
    first = min(int(np.searchsorted(lead.onsets, onsets[0] - BREATH + 1)), place.line.start)
    hold = int(np.clip(shape.times[-1] - shape.times[-2], _SHORTEST_HOLD, _LONGEST_HOLD))
    stop = _resumption(lead, int(onsets[-1]), hold, vacant)
    in_song = scope.song.grid.steps(np.array(0)) <= onsets[0] and onsets[-1] < song_end
    if not in_song or stop <= place.line.start or not _within_bars(scope, onsets):
        return None
    # The last note fills what is left of the line, and leaves a breath before the next.
    end = min(max(onsets[-1] + hold, lead.onsets[stop - 1] + lead.durations[stop - 1]), onsets[-1] + _LONGEST_HOLD)
    following = lead.onsets[stop] if stop < len(lead) else song_end
    durations = np.diff(onsets, append=min(end, following))
    rests = (favorite.gaps[notes] - favorite.durations[notes] >= STEPS // 2)[:-1]
    if "duration" in scope.options.events:
        sounding = durations[:-1] * favorite.durations[notes][:-1] // favorite.gaps[notes][:-1]
        durations[:-1] = np.where(rests, np.maximum(sounding, 1), durations[:-1])
    pitches = lead.pitches[lead.sounding_at(onsets).clip(first, stop - 1)]
    passage = Passage("quote", range(first, stop), onsets, durations, pitches, _source(shape.wanted, in_rhythm=True))

    seconds_there = np.ptp(favorite.onsets[notes]) / favorite.tempos[notes[0]]
    seconds_here = np.ptp(onsets) / lead.tempos[place.line.start]
    speed_change = abs(np.log2(seconds_here / seconds_there)) if len(notes) > 1 else 0
    awkward = np.sum(~np.isin(np.diff(onsets), _PLAIN_GAPS) & np.isin(np.diff(favorite.onsets[notes]), _PLAIN_GAPS))
    cut_short = place.line.start - first + max(1 - durations[-1] / hold, 0)
    return (
        passage,
        weights.SPEED_CHANGE * speed_change + weights.RHYTHM_CHANGE * awkward + weights.CUT_SHORT * cut_short,
    )


def _resumption(lead: Lead, last_onset: int, hold: int, vacant: np.ndarray) -> int:
    """The first of the input's notes that remains after a quote."""
    soonest, held_out = np.searchsorted(
        lead.onsets, [last_onset + _SHORTEST_HOLD, last_onset + min(hold, 2 * STEPS)]
    ).tolist()
    for note in range(soonest, min(held_out + SHORTEST_REST_OF_LINE, len(lead))):
        if lead.line_starts[note] or not vacant[note]:
            return note
    return held_out if held_out + SHORTEST_REST_OF_LINE <= len(lead) else len(lead)


def _within_bars(scope: Scope, onsets: np.ndarray) -> bool:
    first, last = scope.lead.bars.number(onsets[[0, -1]])
    return not scope.options.bars or any(start <= first and last <= end for start, end in scope.options.bars)


def _on_held_rhythm(scope: Scope, shape: Shape, place: Place) -> tuple[Passage, float] | None:
    lead, favorite, notes = scope.lead, shape.wanted.lead, shape.wanted.hook.notes
    own = range(place.line.start, place.line.start + len(notes))
    if own.stop > len(lead):
        return None
    agreeing = rhythm_agreement(lead.gaps[own[:-1]], favorite.gaps[notes[:-1]])
    differing = len(notes) - 1 - int(agreeing)
    breaths = int(lead.line_starts[own[1:]].sum())
    passage = replace(Passage.of("quote", lead, own), source=_source(shape.wanted, in_rhythm=differing <= 1))
    return passage, weights.RHYTHM_CHANGE * differing + weights.CUT_SHORT * breaths


def _pitched(scope: Scope, shape: Shape, passage: Passage, place: Place) -> tuple[Passage, float] | None:
    """The passage with the hook's pitches in the nearest octave, and with the chords that carry them."""
    lead, favorite, notes = scope.lead, shape.wanted.lead, shape.wanted.hook.notes
    tune, middle = favorite.pitches[notes], passage.onsets[len(passage) // 2]
    shift = int(key_shift(favorite.keys[notes[len(notes) // 2]], lead.tonality.at(middle))) + shape.degree
    height = scope.heights[passage.replaces.start : passage.replaces.stop].mean()
    shifts = shift + 12 * (round((height - tune.mean() - shift) / 12) + np.array([0, -1, 1]))
    limits = scope.compass if scope.options.range else range(128)
    shifts = shifts[(tune.min() + shifts >= limits.start) & (tune.max() + shifts < limits.stop)]
    if not len(shifts):
        return None
    beyond = (scope.compass[0] - tune.min() - shifts).clip(min=0) + (tune.max() + shifts - scope.compass[-1]).clip(
        min=0
    )
    costs = weights.HEIGHT_CHANGE * np.abs(tune.mean() + shifts - height) + weights.BEYOND_RANGE * beyond
    pitches = tune + shifts[costs.argmin()]

    sounding = (passage.onsets, passage.onsets + passage.durations, pitches)
    edges = _chord_edges(scope, passage, place) if scope.options.moves_backing else None
    chords, friction = carried(lead, scope.fit, sounding, moved(favorite.chords[notes], shift), edges)
    # Judged at its own length, or a hook would always seem to fit better at double speed.
    stretch = np.ptp(passage.onsets) / np.ptp(favorite.onsets[notes]) if len(notes) > 1 else 1
    cost = costs.min() + friction / stretch + weights.OTHER_DEGREES * bool(shape.degree)
    return replace(passage, pitches=pitches, chords=chords), float(cost)


def _chord_edges(scope: Scope, passage: Passage, place: Place) -> np.ndarray:
    """Heavy beats and the song's own chord changes, from after the line before until the line after."""
    lead, notes = scope.lead, passage.replaces
    length = groups(_metre(lead, place.downbeat))[0].length
    start, end = passage.onsets[0], passage.onsets[-1] + passage.durations[-1]
    heavy = np.arange(start - (start - place.downbeat) % length, end + length, length)
    changes = [change for change, _, _ in lead.harmony.spans(heavy[0], heavy[-1])]
    edges = np.union1d(heavy, changes)
    after = min(lead.onsets[notes.start - 1] + lead.durations[notes.start - 1], start) if notes.start else 0
    until = lead.onsets[notes.stop] + STEPS if notes.stop < len(lead) else heavy[-1]
    edges = edges[(edges >= after - _SHORTEST_HOLD) & (edges <= until)]
    if scope.options.bars:
        edges = edges[[_within_bars(scope, np.array([min(edge, start), max(edge - 1, start)])) for edge in edges]]
    return edges
