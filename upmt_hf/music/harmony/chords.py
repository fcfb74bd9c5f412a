"""A song's chords: the written ones, or else those that are heard or implied."""

from collections.abc import Sequence

import numpy as np

from upmt_hf.music.harmony.hearing import Odds
from upmt_hf.music.lead import DOWNBEAT, MID_BAR, Bars
from upmt_hf.theory.chords import NO_CHORD, parse_chord, triad
from upmt_hf.theory.chroma import steadiest_path
from upmt_hf.theory.metre import STEPS
from upmt_hf.theory.timeline import Timeline

_CHANGE_COSTS = {DOWNBEAT: 0.1, MID_BAR: 0.3, 0.0: 0.8}  # in nats, on a beat of at least this metrical weight
_FEWEST_SYMBOLS = 3  # fewer may be rehearsal letters
_SYMBOL_REACH = 32 * STEPS  # a chart that stops for longer has no more to say


def find_chords(odds: Odds, bars: Bars, symbols: Sequence[tuple[int, str]] = ()) -> Timeline:
    """The chord at every step. `symbols` holds the (step, text) of any chord symbols, in order."""
    heard = _heard_chords(odds, bars)
    written = [(step, chord) for step, text in symbols if (chord := parse_chord(text)) is not None]
    if len(written) < _FEWEST_SYMBOLS:
        return heard
    starts, chords = np.array(written).T
    steps = np.unique(np.concatenate([heard.starts, starts, starts + _SYMBOL_REACH]))
    symbol = np.searchsorted(starts, steps, side="right") - 1
    holds = (symbol >= 0) & (chords[symbol] != NO_CHORD) & (steps - starts[symbol] < _SYMBOL_REACH)
    return Timeline.of(steps, np.where(holds, chords[symbol], heard.at(steps)))


def _heard_chords(odds: Odds, bars: Bars) -> Timeline:
    """Triads come first, so that doubt about a seventh never decides the root. Each then takes its likeliest form."""
    triads = triad(np.arange(odds.chords.shape[1]))
    chances = np.exp(odds.chords)
    triad_odds = np.log(chances @ (triads[:, None] == np.arange(triads.max() + 1)) + 1e-9).round(3)
    accents = bars.accent(odds.beats)
    costs = np.select([accents >= weight for weight in _CHANGE_COSTS], list(_CHANGE_COSTS.values()))
    path = steadiest_path(triad_odds, costs)
    changes = np.flatnonzero(np.diff(path, prepend=NO_CHORD))
    forms = np.add.reduceat(chances, changes) * (triads == path[changes, None])
    return Timeline.of(odds.beats[changes], forms.argmax(axis=1))
