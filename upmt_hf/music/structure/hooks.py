"""A favorite's hooks, and the places where another melody quotes it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.lines import breaths
from upmt_hf.music.structure.repeats import windows

SHORTEST_HOOK = 8  # notes
LONGEST_COPY = 16  # notes in a row that an output may share with a favorite
SPEEDS = (1, 2, 0.5)  # a rhythm stays itself at half or double speed

_FEWEST_PITCHES = 3
_HELD = 0.2  # the least clarity of a breath that may end a hook
_LINE_END = 1.5  # counts as so much clarity
_MOST_SHARED = 0.25  # of a hook's notes, with better hooks
_CANDIDATES = 8  # that are tried for each hook wanted


@dataclass(frozen=True)
class Hook:
    """A passage that a listener would know the favorite by.

    Attributes:
        notes: Its clearest appearance.
        places: The first note of every appearance.
        downbeat: The step of the bar line, as heard, that it leads to: its section's start if it opens one.
        chorus: Whether it lies in the chorus.
    """

    notes: range
    places: tuple[int, ...]
    downbeat: int
    chorus: bool = False


@dataclass(frozen=True)
class Quote:
    """A passage of a favorite in an output.

    Attributes:
        favorite: Which of the profile's favorites, from 0.
        hook: The rank of the hook that it holds whole, from 0, or None for another passage.
        source_notes: Its notes in the favorite.
        notes: Its notes in the output.
        source_bars: First and last bar in the favorite.
        bars: First and last bar in the output.
        in_rhythm: Whether it keeps the favorite's rhythm.
    """

    favorite: int
    hook: int | None
    source_notes: range
    notes: range
    source_bars: tuple[int, int]
    bars: tuple[int, int]
    in_rhythm: bool


def pattern_places(pitches: np.ndarray, notes: int) -> dict[tuple[int, ...], list[int]]:
    """Where each pattern of `notes` notes starts, by its intervals."""
    places = defaultdict(list)
    for start, pattern in enumerate(windows(np.diff(pitches), notes - 1).tolist()):
        places[tuple(pattern)].append(start)
    return places


def bar_span(lead: Lead, notes: range) -> tuple[int, int]:
    """The first and last bar of some notes."""
    return int(lead.bar_numbers[notes[0]]), int(lead.bar_numbers[notes[-1]])


def rhythm_agreement(gaps: np.ndarray, source_gaps: np.ndarray) -> np.ndarray:
    """How many gaps along the last axis equal the source's, at the speed that suits best."""
    return np.max([(gaps == source_gaps * speed).sum(axis=-1) for speed in SPEEDS], axis=0)


def find_hooks(lead: Lead, most: int = 4) -> list[Hook]:
    """The best hooks, no two sharing much: the chorus's first line, the song's, other sections', then other lines."""
    clarity = breaths(lead)
    passages = (_passage(lead, clarity, note) for note in islice(_first_notes(lead), _CANDIDATES * most))
    used = np.zeros(len(lead), bool)
    hooks: list[Hook] = []
    for notes in sorted(passages, key=lambda notes: _is_faceless(lead, notes)):
        if len(hooks) < most and used[notes].mean() < _MOST_SHARED and not (hooks and _is_faceless(lead, notes)):
            hooks.append(_hook(lead, notes))
            used[np.add.outer(hooks[-1].places, np.arange(len(notes)))] = True
    return hooks


def _first_notes(lead: Lead) -> Iterator[int]:
    """Where hooks may start, the best first."""
    entries, ranks = defaultdict(list), {}  # an entry opens a section that does not just repeat the one before
    for before, section, notes in zip((None, *lead.sections), lead.sections, lead.section_notes, strict=False):
        if before is None or (before.label, before.end) != (section.label, section.start):
            entries[section.label].append(notes.start)
        ranks[section.label] = (section.chorus, entries[section.label][0] == 0, len(entries[section.label]))
    for label in sorted(ranks, key=ranks.__getitem__, reverse=True):
        yield _commonest(lead, entries[label])[0] if ranks[label][0] else entries[label][0]
    yield from _commonest(lead, [line.start for line in lead.lines])


def _commonest(lead: Lead, starts: list[int]) -> list[int]:
    """The first of the starts that go on in each way, the commonest way first."""
    ways = defaultdict(list)
    for start in starts:
        ways[np.diff(lead.pitches[start : start + SHORTEST_HOOK]).tobytes()].append(start)
    return [alike[0] for alike in sorted(ways.values(), key=len, reverse=True)]


def _passage(lead: Lead, clarity: np.ndarray, start: int) -> range:
    """The line that starts at a note: with the next if it is short, and cut at its clearest breath if it is long."""
    stops = np.arange(min(start + SHORTEST_HOOK, len(lead)), min(start + LONGEST_COPY, len(lead)) + 1)
    ends_line = np.append(lead.line_starts, True)[stops]
    breath = np.append(clarity, clarity[0])[stops]
    has_face = np.array([not _is_faceless(lead, range(start, stop)) for stop in stops])
    is_held = np.maximum(breath, clarity[stops - 1]) > _HELD  # a held syllable may end on a short note
    whole = ends_line & has_face & is_held
    best = whole.argmax() if whole.any() else (breath + _LINE_END * (ends_line + 2 * has_face)).argmax()
    return range(start, int(stops[best]))


def _is_faceless(lead: Lead, notes: range) -> bool:
    """Whether a passage is too short, or too much on one or two pitches, to be known by."""
    pitches = lead.pitches[notes].tolist()
    is_drone = len(set(pitches[:SHORTEST_HOOK])) == 1
    return is_drone or len(set(pitches)) < _FEWEST_PITCHES or len(notes) < min(SHORTEST_HOOK, len(lead))


def _hook(lead: Lead, notes: range) -> Hook:
    intervals = np.diff(lead.pitches)
    alike = (windows(intervals, len(notes) - 1) == intervals[notes.start : notes.stop - 1]).all(axis=1)
    places: list[int] = []
    for place in np.flatnonzero(alike).tolist():
        if not places or place >= places[-1] + len(notes) - 1:
            places.append(place)
    downbeat = lead.bar_line_near(int(lead.onsets[notes.start]))
    for section, own in zip(lead.sections, lead.section_notes, strict=True):
        if notes.start in own:
            return Hook(notes, tuple(places), section.start if notes.start == own.start else downbeat, section.chorus)
    return Hook(notes, tuple(places), downbeat)


def hook_in_notes(lead: Lead, notes: range) -> Hook:
    """Some notes as a hook, cut at their clearest breath if they are too many."""
    if len(notes) > LONGEST_COPY:
        stops = np.arange(notes.start + LONGEST_COPY, notes.start + SHORTEST_HOOK - 1, -1)
        notes = range(notes.start, int(stops[(breaths(lead) + lead.line_starts)[stops].argmax()]))
    return _hook(lead, notes)


def find_quotes(lead: Lead, favorites: list[Lead], hooks: list[list[Hook]]) -> list[Quote]:
    """Whole hooks, then any other run of eight or more of a favorite's notes, in time order."""
    taken = np.zeros(len(lead), bool)
    quotes = []

    def note_down(favorite: int, rank: int | None, source: int, start: int, length: int) -> None:
        notes, source_notes = range(start, start + length), range(source, source + length)
        agreeing = rhythm_agreement(lead.gaps[notes[:-1]], favorites[favorite].gaps[source_notes[:-1]])
        bars = bar_span(favorites[favorite], source_notes), bar_span(lead, notes)
        quotes.append(Quote(favorite, rank, source_notes, notes, *bars, bool(agreeing >= length - 2)))
        taken[notes] = True

    ranked = sorted((rank, favorite) for favorite, own in enumerate(hooks) for rank in range(len(own)))
    for rank, favorite in ranked:
        source = hooks[favorite][rank].notes
        steps = np.diff(favorites[favorite].pitches[source])
        for start in np.flatnonzero((windows(np.diff(lead.pitches), len(steps)) == steps).all(axis=1)).tolist():
            if not taken[start + 1 : start + len(steps)].any():
                note_down(favorite, rank, source.start, start, len(source))
    for length in range(LONGEST_COPY, SHORTEST_HOOK - 1, -1):
        own_places = pattern_places(lead.pitches, length)
        for favorite, tune in enumerate(favorites):
            for pattern, sources in pattern_places(tune.pitches, length).items():
                for start in own_places.get(pattern, []):
                    if not taken[start + 1 : start + length - 1].any() and len(set(np.cumsum([0, *pattern]))) > 2:
                        rhythms = windows(tune.gaps, length - 1)[sources]
                        closest = rhythm_agreement(lead.gaps[start : start + length - 1], rhythms).argmax()
                        note_down(favorite, None, sources[closest], start, length)
    return sorted(quotes, key=lambda quote: quote.notes.start)
