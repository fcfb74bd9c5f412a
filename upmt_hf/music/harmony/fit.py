"""How badly each pitch class would fit a song at a given moment."""

import numpy as np

from upmt_hf.music.analysis import Analysis
from upmt_hf.theory.chords import CHORD_TONES
from upmt_hf.theory.chroma import semitone_from, sounding
from upmt_hf.theory.metre import STEPS

EARSHOT = 7.9  # quarter notes within which a pitch class counts as part of the local key
HELD = 3 * STEPS // 2  # steps from which a note is heard as held
RUB, OUTSIDE = 1.0, 0.25  # the friction of a pitch a semitone from the harmony, and of any other that is not in it
_STROKE = 0.01  # quarter notes: a note's start, without its length
_HEARD_SHARE = 0.2  # of a note's length, for which a backing note must sound to be heard against it


def rubs(tones: np.ndarray) -> np.ndarray:
    """Which of (..., 12) pitch classes lie a semitone from a sounding one without sounding themselves."""
    return semitone_from(tones) & ~tones


def heard_nearby(analysis: Analysis, times: np.ndarray) -> np.ndarray:
    """Which pitch classes a song strikes within earshot of some times, in quarter notes: (times, 12)."""
    starts, _, pitches = analysis.timed(np.flatnonzero(analysis.song.pitched))
    return sounding(starts, starts + _STROKE, pitches, times - EARSHOT, times + EARSHOT) > 0


_CHORD_TONES = np.vstack([CHORD_TONES, np.ones(12, bool)])  # `NO_CHORD` is the last, and anything suits it
CHORD_FRICTION = np.maximum(RUB * rubs(_CHORD_TONES), OUTSIDE * ~_CHORD_TONES)  # (chord, pitch class)


class Fit:
    """A song's accompaniment, to try melody notes against. Their starts and ends are steps."""

    def __init__(self, analysis: Analysis) -> None:
        starts, ends, pitches = analysis.timed(analysis.backing)
        starts, ends = (np.rint(times * STEPS).astype(int).clip(min=0) for times in (starts, ends))
        presses = np.zeros((ends.max(initial=0) + 1, 12), np.int32)
        np.add.at(presses, (starts, pitches % 12), 1)
        np.add.at(presses, (ends, pitches % 12), -1)
        sounds = presses.cumsum(axis=0) > 0
        self._sounded = sounds.cumsum(axis=0, dtype=np.int32) - sounds  # (steps, 12): how long, before each step
        self._harmony = analysis.lead.harmony

    def friction(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """`RUB`, `OUTSIDE` or 0 for each pitch class: (notes, 12). Where a tone is not played, its chord is heard."""
        lengths = ends - starts
        sounded = self._sounded.take(ends, axis=0, mode="clip") - self._sounded.take(starts, axis=0, mode="clip")
        heard = sounded > _HEARD_SHARE * lengths[:, None]
        chords = self._harmony.at(starts + np.minimum(lengths // 2, STEPS // 2))
        return np.where(heard, 0, np.maximum(RUB * semitone_from(heard), CHORD_FRICTION[chords]))
