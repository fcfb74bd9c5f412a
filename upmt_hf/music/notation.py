"""A Lead written out as a MIDI file of its own."""

import math
import struct
from collections.abc import Iterator

import numpy as np

from upmt_hf.formats.midi import smf
from upmt_hf.music.lead import STEPS, Bars, Lead
from upmt_hf.theory.keys import relative_major

_TICKS = 40  # in a step


def lead_to_midi(lead: Lead) -> bytes:
    """The melody exactly on its grid, with its bar lines, tempos and key signatures."""
    ticks = lead.onsets * _TICKS
    messages = [(0, smf.meta(smf.NAME, b"Melody")), *_time_signatures(lead.bars)]
    for tick, tempo in _changes(ticks, lead.tempos):
        messages.append((tick, smf.meta(smf.TEMPO, min(round(60e6 / tempo), 2**24 - 1).to_bytes(3))))
    for tick, key in _changes(ticks, lead.keys):
        sharps = smf.plainest_signature(7 * int(relative_major(key)))
        messages.append((tick, smf.meta(smf.KEY, struct.pack("bB", sharps, key >= 12))))
    for note in np.column_stack([ticks, ticks + lead.durations * _TICKS, lead.pitches, lead.velocities]).tolist():
        messages += smf.note(0, *note)
    header = b"MThd" + struct.pack(">IHHH", 6, 0, 1, STEPS * _TICKS)
    return header + smf.track_chunk(sorted(messages, key=lambda message: message[0]))


def _changes(ticks: np.ndarray, values: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each value that differs from the one before with its tick; the first holds from tick 0."""
    for note in np.flatnonzero(np.diff(values, prepend=-1)):
        yield int(ticks[note]) if note else 0, int(values[note])


def _time_signatures(bars: Bars) -> Iterator[tuple[int, bytes]]:
    """A signature wherever the metre changes. A bar that is cut short gets one of its real length."""
    starts, previous = bars.starts.tolist(), None
    for start, stop, (count, unit) in zip(starts, [*starts[1:], None], bars.metres.tolist(), strict=True):
        length = 4 * STEPS * count // unit if stop is None else stop - start
        finer = 4 * STEPS // math.gcd(length, 4 * STEPS)
        if length != 4 * STEPS * count // unit and finer % 3 and length * max(unit, finer) < 256 * 4 * STEPS:
            unit = max(unit, finer)
            count = length * unit // (4 * STEPS)
        if (count, unit) != previous:
            yield start * _TICKS, smf.meta(smf.METRE, bytes([count, unit.bit_length() - 1, 24, 8]))
        previous = (count, unit) if length == 4 * STEPS * count // unit else None
