"""The plain accompaniment that a tune with chords gets: a piano and a bass."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from upmt_hf.formats.midi.build import Player
from upmt_hf.theory.spelling import semitones_above_c
from upmt_hf.theory.symbols import ChordSymbol

PIANO, ACOUSTIC_BASS = 0, 32  # General MIDI programs
_LOWEST_PIANO, _LOWEST_BASS = 50, 36  # each plays within the octave above, under most tunes
_PIANO_VELOCITY, _BASS_VELOCITY = 54, 68
_MOST_VOICES = 4


def accompany(chords: Sequence[tuple[int, str]], strokes: Sequence[int] | np.ndarray, end: int) -> list[Player]:
    """Piano and bass, which strike each chord where it comes and hold it to the next stroke.

    Args:
        chords: Rows of (tick, symbol such as "F#m7/A") in time order. "N.C." is silence.
        strokes: Increasing ticks at which the chord in force is struck again, such as the bar lines.
        end: The tick at which the last chord ends.

    Returns:
        The two players, or none if no chord sounds.
    """
    piano: list[tuple[int, int, int, int]] = []
    bass: list[tuple[int, int, int, int]] = []
    strokes = np.asarray(strokes)
    for (start, symbol), (stop, _) in pairwise([*(row for row in chords if row[0] < end), (end, "")]):
        if (chord := ChordSymbol.parse(symbol)) and start < stop:
            again = strokes[np.searchsorted(strokes, start, side="right") : np.searchsorted(strokes, stop)]
            low, voices = voicing(chord)
            for since, until in pairwise([start, *again.tolist(), stop]):
                piano += [(since, until, pitch, _PIANO_VELOCITY) for pitch in voices]
                bass.append((since, until, low, _BASS_VELOCITY))
    return [Player("Piano", piano, PIANO), Player("Bass", bass, ACOUSTIC_BASS)] if bass else []


def voicing(chord: ChordSymbol) -> tuple[int, list[int]]:
    """The bass note, and a close voicing that stays in one octave so that its voices move little."""
    tones = chord.pitch_classes[-_MOST_VOICES:]  # a richer chord leaves its root to the bass
    voices = sorted(_LOWEST_PIANO + (tone - _LOWEST_PIANO) % 12 for tone in tones)
    return _LOWEST_BASS + (semitones_above_c(chord.bass or chord.root) - _LOWEST_BASS) % 12, voices
