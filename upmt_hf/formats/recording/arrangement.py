"""What was heard, written down: ticks lie on the beat, and the tempo map keeps the recording's own seconds."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from upmt_hf.formats.accompaniment import accompany
from upmt_hf.formats.midi.build import DIVISION, MELODY, Player, build
from upmt_hf.formats.recording.rhythm import Beat

_VELOCITY = 96
_SIXTEENTH = DIVISION // 4
_LEAST_SECONDS = 0.002  # before the first beat, to hold the part of a bar that comes before it


def arrange(notes: np.ndarray, chords: Sequence[tuple[float, str]], beat: Beat) -> bytes:
    """A MIDI file of the melody over its chords, plainly played.

    Args:
        notes: Rows of (start, end, pitch), in quarter notes and in order.
        chords: Rows of (quarter note, symbol).
        beat: The seconds of those quarter notes.
    """
    seconds = np.append(0, np.maximum(beat.seconds, _LEAST_SECONDS))
    pace = np.median(np.diff(beat.quarters) / np.diff(beat.seconds))
    origin = min(round(beat.quarters[0] - pace * seconds[1]), beat.quarters[0] - 0.25)

    def ticks(quarters: np.ndarray) -> np.ndarray:
        return np.rint((quarters - origin) * DIVISION).astype(int)

    knots = np.append(origin, beat.quarters)
    tempos = 60 * np.append(np.diff(knots) / np.diff(seconds), pace)
    pickup = Fraction(-origin % beat.bar)
    metres = [(0, pickup.numerator, 4 * pickup.denominator)] if pickup else []
    metres.append((int(pickup * DIVISION), beat.bar, 4))

    starts = ticks(notes[:, 0])
    ends = np.maximum(np.rint(ticks(notes[:, 1]) / _SIXTEENTH).astype(int) * _SIXTEENTH, starts + _SIXTEENTH)
    ends[:-1] = np.minimum(ends[:-1], starts[1:])
    players = [Player(MELODY, np.column_stack([starts, ends, notes[:, 2], np.full(len(notes), _VELOCITY)]))]
    symbols = [(int(ticks(np.array(quarter))), symbol) for quarter, symbol in chords]
    if symbols:
        end = max(ends[-1], ticks(beat.quarters)[-1])
        players += accompany(symbols, range(metres[-1][0], end, beat.bar * DIVISION), end)
    return build(players, tempos=zip(ticks(knots).tolist(), tempos, strict=True), metres=metres, chord_symbols=symbols)
