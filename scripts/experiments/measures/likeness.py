"""How much of the favorite an output has, beyond what the package reports. Melodies are arrays of pitches."""

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.music.metrics import Tune, pattern_similarity
from upmt_hf.music.structure.hooks import find_hooks, find_quotes, pattern_places, rhythm_agreement
from upmt_hf.music.structure.repeats import windows
from upmt_hf.theory.metre import STEPS

QUOTE, QUOTE_GAPS = 8, 6  # notes in a quote, and the gaps between them that must agree
PASSAGE, PASSAGE_INTERVALS = 32, 26  # intervals in a lifted passage, and those that must agree


def quoted_in_rhythm(tune: Tune, favorite: Tune) -> float:
    """The share of notes in a quote that also has the favorite's rhythm, at half, full or double speed."""
    liked, covered = pattern_places(favorite.pitches, QUOTE), np.zeros(len(tune.pitches), bool)
    gaps, liked_gaps = (windows(np.rint(np.diff(each.starts) * STEPS), QUOTE - 1) for each in (tune, favorite))
    for pattern, starts in pattern_places(tune.pitches, QUOTE).items():
        if len(sources := liked.get(pattern, [])) > 1 and len({0, *np.cumsum(pattern)}) > 2:
            agreement = rhythm_agreement(gaps[starts, None], liked_gaps[sources])
            covered[np.add.outer(np.array(starts)[agreement.max(axis=1) >= QUOTE_GAPS], np.arange(QUOTE))] = True
    return float(covered.mean())


def longest_copy(melody: np.ndarray, favorite: np.ndarray) -> int:
    """The most notes in a row that the favorite has too, in any key."""
    steps, runs, longest = np.diff(favorite), np.zeros(len(favorite), int), 0
    for step in np.diff(melody):
        runs[1:] = np.where(steps == step, runs[:-1] + 1, 0)
        longest = max(longest, runs.max())
    return int(longest) + 1


def lifted(melody: np.ndarray, favorite: np.ndarray) -> float:
    """The share of intervals inside a long passage that is nearly one of the favorite's."""
    liked, covered = windows(np.diff(favorite), PASSAGE), np.zeros(max(len(melody) - 1, 1), bool)
    for start, passage in enumerate(windows(np.diff(melody), PASSAGE)):
        covered[start : start + PASSAGE] |= ((liked == passage).sum(axis=1) >= PASSAGE_INTERVALS).any()
    return float(covered.mean())


def variety(melody: np.ndarray, source: np.ndarray) -> float:
    """Distinct patterns of four intervals, over the input's."""
    return len(pattern_places(melody, 5)) / max(len(pattern_places(source, 5)), 1)


def identified(melody: np.ndarray, own: np.ndarray, others: list[np.ndarray]) -> float:
    """1 if PS with five intervals is higher for its own favorite than for any other. A tie counts as 0."""
    first, *rest = (pattern_similarity(melody, [favorite], 5) for favorite in (own, *others))
    return float(first > max(rest, default=0))


def hook_twice(melody: Lead, favorite: Lead, *, in_rhythm: bool = False) -> float:
    """1 if the favorite's best hook comes whole, and if asked in its own rhythm, at least twice."""
    quotes = find_quotes(melody, [favorite], [find_hooks(favorite, 1)])
    return float(sum(quote.hook == 0 and (quote.in_rhythm or not in_rhythm) for quote in quotes) >= 2)
