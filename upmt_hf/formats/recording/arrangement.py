"""What was heard, written down: ticks lie on the beat, and the tempo map keeps the recording's own seconds."""

from fractions import Fraction
from itertools import groupby

import numpy as np

from upmt_hf.formats.accompaniment import accompany
from upmt_hf.formats.midi.build import DIVISION, MELODY, Player, build
from upmt_hf.formats.recording.rhythm import Beat
from upmt_hf.theory.chords import chord_symbol, chord_tones
from upmt_hf.theory.keys import key_sharps, scale

_VELOCITY = 96
_SIXTEENTH = DIVISION // 4
_LEAST_SECONDS = 0.002  # before the first beat, to hold the part of a bar that comes before it


def arrange(notes: np.ndarray, beat: Beat, chords: np.ndarray | None = None) -> bytes:
    """A MIDI file of the melody over its chords, plainly played.

    Args:
        notes: Rows of (start, end, pitch) in order, in quarter notes from the first of `beat` on.
        beat: The seconds of those quarter notes.
        chords: The chord at each of `beat.quarters`.
    """
    seconds = np.append(0, np.maximum(beat.seconds, _LEAST_SECONDS))
    origin = min(round(beat.quarters[0] - beat.pace * seconds[1]), beat.quarters[0] - 0.25)

    def ticks(quarters: np.ndarray) -> np.ndarray:
        return np.rint((quarters - origin) * DIVISION).astype(int)

    knots = np.append(origin, beat.quarters)
    tempos = zip(ticks(knots).tolist(), 60 * np.append(np.diff(knots) / np.diff(seconds), beat.pace), strict=True)
    lines = np.union1d(np.arange(beat.lines[0], origin, -beat.bar), beat.lines[beat.lines > origin])
    lines = np.append(0, ticks(np.append(lines, lines[-1] + beat.bar)))

    starts = ticks(notes[:, 0])
    ends = np.maximum(np.rint(ticks(notes[:, 1]) / _SIXTEENTH).astype(int) * _SIXTEENTH, starts + _SIXTEENTH)
    ends[:-1] = np.minimum(ends[:-1], starts[1:])
    melody = Player(MELODY, np.column_stack([starts, ends, notes[:, 2], np.full(len(notes), _VELOCITY)]))
    symbols = [] if chords is None else _symbols(ticks(beat.quarters), chords)
    backing = accompany(symbols, lines, int(lines[-1]))
    return build([melody, *backing], tempos=tempos, metres=_metres(lines), chord_symbols=symbols)


def _metres(lines: np.ndarray) -> list[tuple[int, int, int]]:
    """A time signature wherever the distance between bar lines, in ticks, changes."""
    lengths = np.diff(lines)
    changes = np.flatnonzero(np.diff(lengths, prepend=0))
    bars = [(int(lines[bar]), Fraction(int(lengths[bar]), DIVISION)) for bar in changes]
    return [(tick, quarters.numerator, 4 * quarters.denominator) for tick, quarters in bars]


def _symbols(ticks: np.ndarray, chords: np.ndarray) -> list[tuple[int, str]]:
    """The changes of chord, spelled for the key that the chords suggest."""
    key = int(np.argmax(scale(np.arange(12)) @ chord_tones(chords).sum(axis=0)))
    runs = groupby(zip(ticks.tolist(), chords.tolist(), strict=True), key=lambda row: row[1])
    return [(next(run)[0], chord_symbol(chord, key_sharps(key))) for chord, run in runs]
