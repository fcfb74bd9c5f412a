"""A Lead written out as a MIDI file of its own."""

import math
from collections.abc import Iterator

import numpy as np

from upmt_hf.formats.midi.build import DIVISION, Player, build
from upmt_hf.music.lead import Bars, Lead
from upmt_hf.theory.keys import is_minor, key_sharps
from upmt_hf.theory.metre import STEPS, bar_length

_TICKS = DIVISION // STEPS  # in a step
_WHOLE_NOTE = 4 * STEPS
_MOST_BEATS = 255  # that a time signature can state


def lead_to_midi(lead: Lead) -> bytes:
    """The melody exactly on its grid, with its bar lines, tempos and key signatures."""
    ticks = lead.onsets * _TICKS
    notes = np.column_stack([ticks, ticks + lead.durations * _TICKS, lead.pitches, lead.velocities])
    keys = [(tick, key_sharps(key), is_minor(key)) for tick, key in _changes(ticks, lead.keys)]
    tempos = _changes(ticks, lead.tempos)
    return build([Player("Melody", notes)], tempos=tempos, metres=_time_signatures(lead.bars), keys=keys)


def _changes(ticks: np.ndarray, values: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each value that differs from the one before with its tick; the first holds from tick 0."""
    for note in np.flatnonzero(np.diff(values, prepend=-1)):
        yield int(ticks[note]) if note else 0, int(values[note])


def _time_signatures(bars: Bars) -> Iterator[tuple[int, int, int]]:
    """A signature wherever the metre changes. A bar that is cut short gets one of its real length."""
    starts, previous = bars.starts.tolist(), None
    for start, stop, (count, unit) in zip(starts, [*starts[1:], None], bars.metres.tolist(), strict=True):
        length = bar_length((count, unit)) if stop is None else stop - start
        finer = _WHOLE_NOTE // math.gcd(length, _WHOLE_NOTE)
        if length != bar_length((count, unit)) and finer % 3 and length * max(unit, finer) <= _MOST_BEATS * _WHOLE_NOTE:
            unit = max(unit, finer)
            count = length * unit // _WHOLE_NOTE
        if (count, unit) != previous:
            yield start * _TICKS, count, unit
        previous = (count, unit) if length == bar_length((count, unit)) else None
