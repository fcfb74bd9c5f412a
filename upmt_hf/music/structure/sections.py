"""Where sections start, and which repeat each other. Positions are indices into `Beats.steps`."""

from string import ascii_uppercase

import numpy as np

from upmt_hf.music.structure.cues import Beats, Cues

# In units of a beat's chance of starting a section.
_START_COST = 0.42
_FAINTEST_START = 0.005
_IN_FOURS = 0.06  # for a section of 4, 8, 12 or 16 bars
_BROKEN_BAR_COST = 0.15
_OVERLONG_COST = 0.05  # for each bar beyond _LONG_BARS
_SHORTEST_BARS, _LONG_BARS = 3, 16
_RIVALS = 48  # earlier candidates that a section may start at

_SAME_LETTER = 0.68  # likeness, from 0 to 1
_OPENING_BARS = 4
_SAME_FIRST_BAR = 0.78  # likeness
_COMPARED = 4  # sections of each letter


def section_starts(cues: Cues, beats: Beats, first_note: int, last_note: int) -> np.ndarray:
    """The best starts for a melody whose notes lie between two beats."""
    bar = beats.in_bar
    around = np.arange(max(first_note - bar + 1, 0), min(first_note + bar + 1, len(beats.steps)))
    first = int(around[(cues.section + _FAINTEST_START * cues.bar)[around].argmax()])
    likely = np.flatnonzero((cues.section > _FAINTEST_START) | (cues.bar > 0.5))
    candidates = np.append(first, likely[(likely > first) & (likely <= last_note - bar)])

    totals, previous = np.zeros(len(candidates) + 1), np.zeros(len(candidates) + 1, int)
    for index, beat in enumerate([*candidates[1:].tolist(), last_note + 1], 1):
        rivals = np.arange(max(index - _RIVALS, 0), index)
        bars = (beat - candidates[rivals]) / bar
        scores = totals[rivals] - _OVERLONG_COST * np.maximum(bars - _LONG_BARS, 0)
        if index < len(candidates):
            scores += cues.section[beat] - _START_COST + _IN_FOURS * (bars % 4 == 0) - _BROKEN_BAR_COST * (bars % 1 > 0)
            scores[bars < _SHORTEST_BARS] = -np.inf
        totals[index], previous[index] = scores.max(), rivals[scores.argmax()]
    chosen = [previous[-1]]
    while chosen[-1]:
        chosen.append(previous[chosen[-1]])
    return candidates[chosen[::-1]]


def section_letters(beats: Beats, starts: np.ndarray, ends: np.ndarray) -> list[str]:
    """A letter for each section: that of the earlier ones that it is most like, or else the next."""
    families: dict[str, list[np.ndarray]] = {}
    letters: list[str] = []
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        own = beats.prints[start:end]
        likeness = {
            letter: max(_likeness(own, other, beats.in_bar) for other in kin[:_COMPARED])
            for letter, kin in families.items()
        }
        if letters and _answers(families[letters[-1]][-1], own, beats.in_bar):
            likeness[letters[-1]] = max(likeness[letters[-1]], _SAME_LETTER)
        if max(likeness.values(), default=0) < _SAME_LETTER and len(families) < len(ascii_uppercase):
            letters.append(ascii_uppercase[len(families)])
        else:
            letters.append(max(likeness, key=likeness.__getitem__))
        families.setdefault(letters[-1], []).append(own)
    return letters


def _likeness(one: np.ndarray, other: np.ndarray, bar: int) -> float:
    """Of two sections' fingerprints. They must also open alike, since a chorus often ends as its verse does."""
    shared = min(len(one), len(other))
    by_beat = (one[:shared] * other[:shared]).sum(axis=1)
    opening = by_beat[: _OPENING_BARS * bar].mean()
    return round(float(min(opening, (opening + by_beat.mean()) / 2)), 4)


def _answers(earlier: np.ndarray, later: np.ndarray, bar: int) -> bool:
    """Whether a short section starts as the one before it did, like the second half of a chorus."""
    is_half = bar <= min(len(earlier), len(later)) and len(earlier) <= _OPENING_BARS * bar
    return is_half and _likeness(earlier[:bar], later[:bar], bar) >= _SAME_FIRST_BAR
