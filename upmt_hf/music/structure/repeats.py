"""Which notes of a melody repeat earlier ones."""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from upmt_hf.music.lead import Lead

REPEAT_NOTES = 8  # fewer may recur by chance

Series = tuple[int, ...]


def windows(values: np.ndarray, length: int) -> np.ndarray:
    """Every run of `length` neighbours, as rows; none if there are too few values."""
    return sliding_window_view(values, length) if len(values) >= length else np.zeros((0, length), values.dtype)


def find_repeats(lead: Lead) -> np.ndarray:
    """For each note, the earliest note that it repeats, or itself. A repeat may be transposed or slightly varied."""
    return np.array(_roots(tuple(lead.pitches.tolist()), tuple(lead.gaps.tolist())))


@lru_cache(2)  # finding a song's lines asks, and then the planner
def _roots(pitches: Series, gaps: Series) -> list[int]:
    roots = list(range(len(pitches)))

    def root(note: int) -> int:
        while roots[note] != note:
            roots[note] = roots[roots[note]]
            note = roots[note]
        return note

    matches = set(_matching_windows(pitches, gaps))
    for early, late in sorted(matches):
        offsets = list(range(REPEAT_NOTES))
        for direction in (1, -1):
            if (early + direction, late + direction) not in matches:
                offsets += _past_variations(pitches, gaps, early, late, direction)
        for offset in offsets:
            first, second = sorted((root(early + offset), root(late + offset)))
            roots[second] = first
    return [root(note) for note in range(len(pitches))]


def _matching_windows(pitches: Series, gaps: Series) -> Iterator[tuple[int, int]]:
    """Starts of two runs with the same pitches in a like rhythm, or the same intervals in the same rhythm."""
    steps = tuple(np.diff(pitches).tolist())
    by_pitch: dict[Series, deque[int]] = defaultdict(lambda: deque(maxlen=2 * REPEAT_NOTES))
    by_shape: dict[tuple, int] = {}
    for late in range(len(pitches) - REPEAT_NOTES + 1):
        run, joints = pitches[late : late + REPEAT_NOTES], slice(late, late + REPEAT_NOTES - 1)
        earlier = by_pitch[run]
        for early in earlier:
            differences = [abs(a - b) for a, b in zip(gaps[joints], gaps[early : early + REPEAT_NOTES], strict=False)]
            if late - early >= REPEAT_NOTES and sum(difference > 1 for difference in differences) <= 2:
                yield early, late
                break
        earlier.append(late)
        early = by_shape.setdefault(steps[joints] + gaps[joints], late)
        if late - early >= REPEAT_NOTES and (run[0] == pitches[early] or len(set(run)) > 2):
            yield early, late


def _past_variations(pitches: Series, gaps: Series, early: int, late: int, direction: int) -> list[int]:
    """Offsets of the notes that agree again beyond a repeat's edge, after one or two that differ."""
    shift = pitches[late] - pitches[early]
    found: list[int] = []
    offset, misses = REPEAT_NOTES - 1 if direction > 0 else 0, 0
    for _ in range(min(late - early - REPEAT_NOTES, 2 * REPEAT_NOTES)):
        between = offset if direction > 0 else offset - 1
        offset += direction
        if early + offset < 0 or late + offset >= len(pitches) or gaps[early + between] != gaps[late + between]:
            break
        if pitches[late + offset] - pitches[early + offset] == shift:
            found.append(offset)
        elif (misses := misses + 1) > 2:
            break
    return found if len(found) >= 3 else []
