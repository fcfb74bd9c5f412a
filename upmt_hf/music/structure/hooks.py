"""A favorite's hooks, and the places where another melody quotes it."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.form import pauses, windows

SHORTEST_HOOK, LONGEST_HOOK = 8, 12  # notes
LONGEST_COPY = 16  # notes in a row that an output may share with a favorite
SPEEDS = (1, 2, 0.5)  # a rhythm stays itself at half or double speed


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
    """The best hooks, no two sharing much. Where nothing returns, the opening phrase comes first."""
    candidates = [hook for _, hook in sorted(_candidates(lead), key=lambda scored: -scored[0])]
    if all(len(hook.places) == 1 for hook in candidates):
        candidates.sort(key=lambda hook: hook.notes.start > 0)
    used = np.zeros(len(lead), bool)
    hooks: list[Hook] = []
    for hook in candidates:
        notes = np.add.outer(hook.places, np.arange(len(hook.notes)))
        if used[notes].mean() < 0.25:
            hooks.append(hook)
            used[notes] = True
        if len(hooks) == most:
            break
    return [_hook(lead, hook.notes, hook.places) for hook in hooks]


def _hook(lead: Lead, notes: range, places: tuple[int, ...]) -> Hook:
    downbeat = lead.bars.starts[np.abs(lead.bars.starts - lead.onsets[notes.start]).argmin()]
    chorus = any(s.chorus and notes.start in own for s, own in zip(lead.sections, lead.section_notes, strict=True))
    return Hook(notes, places, int(downbeat), chorus)


def _candidates(lead: Lead) -> list[tuple[float, Hook]]:
    after = np.minimum(pauses(lead), 1.2)
    before = np.append(1.2, after[:-1])
    height = (lead.pitches - lead.pitches.mean()) / (lead.pitches.std() + 1)
    found = []
    for length in range(min(SHORTEST_HOOK, len(lead)), LONGEST_HOOK + 1):
        runs = windows(lead.pitches, length)
        count = len(runs)
        variety = 1 + (np.diff(np.sort(runs)) > 0).sum(axis=1)
        clarity = (
            before[:count]
            + 0.3 * lead.accents[:count]
            + 0.8 * after[length - 1 :]
            - 0.5 * windows(after[:-1], length - 1).max(axis=1)  # a hook is one breath
            + 0.3 * windows(height, length).mean(axis=1)  # a chorus tends to lie high
            + np.array([0, -9, -4, -0.6, -0.2, 0])[np.minimum(variety, 5)]
            - 1.5 * np.maximum((np.diff(runs) == 0).mean(axis=1) - 0.3, 0)
            - 0.25 * np.maximum(np.ptp(runs, axis=1) - 9, 0)  # and easy to sing
            - 0.05 * length
        ).tolist()
        for starts in pattern_places(lead.pitches, length).values():
            places = starts[:1]
            for start in starts:
                if start >= places[-1] + length - 1:
                    places.append(start)
            start = max(places, key=clarity.__getitem__)
            returns = np.log2(len(places)) + (len(places) > 1) if len(places) > 1 else 0
            found.append((returns + clarity[start], Hook(range(start, start + length), tuple(places), 0)))
    return found


def hook_in_bars(lead: Lead, first: int, last: int) -> Hook | None:
    """The notes of some bars as a hook. None if there are under four."""
    notes = range(*np.searchsorted(lead.bar_numbers, [first, last + 1]).tolist())
    return hook_in_notes(lead, notes) if len(notes) >= 4 else None


def hook_in_notes(lead: Lead, notes: range) -> Hook:
    """Some notes as a hook, cut at their clearest pause if they are too many."""
    start, length = notes.start, len(notes)
    if length > LONGEST_COPY:
        length = LONGEST_COPY - int(pauses(lead)[start + SHORTEST_HOOK - 1 : start + LONGEST_COPY][::-1].argmax())
    pattern = tuple(np.diff(lead.pitches[start : start + length]).tolist())
    return _hook(lead, range(start, start + length), tuple(pattern_places(lead.pitches, length)[pattern]))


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
