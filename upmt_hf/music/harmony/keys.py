"""A song's keys, from what is heard and from its key signatures."""

import numpy as np

from upmt_hf.music.harmony.hearing import Odds, hear
from upmt_hf.music.lead import Bars
from upmt_hf.theory.chords import CHORD_TONES
from upmt_hf.theory.chroma import NO_NOTES, Notes, chroma, steadiest_path
from upmt_hf.theory.keys import KEYS, relative_major, scale
from upmt_hf.theory.metre import STEPS
from upmt_hf.theory.timeline import Timeline

# In nats. Neighbouring beats hear much the same notes, so they count for far less than their sum.
_CHANGE_COST = 70.0
_MOST_DOUBT = 4.0  # that one beat can cast on a key
_FOREIGN_CHORD = 1.0  # for each beat of a chord with a note outside the key
_FOREIGN_NOTE = 8.0  # for each quarter note of the tune outside the key
_CLEAR_LEAD = 0.7  # for each beat, of the main key over the next
SCORE_TRUST, MIDI_TRUST = 4.5, 3.5  # for each beat, in favour of the written signature


def implied_tonality(melody: Notes, bars: Bars) -> Timeline:
    """The keys of a lone melody."""
    return find_tonality(hear(melody, NO_NOTES, bars), melody, bars)[0]


def find_tonality(
    odds: Odds, melody: Notes, bars: Bars, signatures: Timeline | None = None, trust: float = 0
) -> tuple[Timeline, bool]:
    """The key at every step, and whether the main key is clear.

    The signature is chosen first, and then major or minor for as long as it lasts, since a song that leans now to
    one and now to its relative has not changed key.

    Args:
        odds: What is heard.
        melody: The tune.
        bars: Keys change at these bar lines.
        signatures: The tonic of the major key that the file's signature stands for.
        trust: How much the signature counts.
    """
    by_notes = np.argsort(relative_major(KEYS), kind="stable").reshape(12, 2)
    by_signature = np.logaddexp.reduce(odds.keys[:, by_notes], axis=2).clip(-_MOST_DOUBT)
    # The network hears a new key coming. The chords and the tune themselves say in which bar it arrives.
    outside = ~scale(np.arange(12)).T
    by_signature -= _FOREIGN_CHORD * np.exp(odds.chords) @ (CHORD_TONES @ outside)
    by_signature -= _FOREIGN_NOTE * chroma(*melody, np.append(odds.beats, odds.beats[-1] + STEPS) / STEPS) @ outside
    if signatures is not None:
        by_signature += trust * (signatures.at(odds.beats)[:, None] == np.arange(12))
    downbeats = np.flatnonzero(np.diff(bars.index(odds.beats), prepend=-1))
    path = steadiest_path(np.add.reduceat(by_signature, downbeats).round(3), _CHANGE_COST)

    changed = np.diff(path, prepend=-1) != 0
    changes, candidates = downbeats[changed], by_notes[path[changed]]
    modes = np.take_along_axis(np.add.reduceat(np.exp(odds.keys), changes), candidates, axis=1)
    tonality = Timeline.of(odds.beats[changes], candidates[np.arange(len(changes)), modes.argmax(axis=1)])

    keys = tonality.at(odds.beats)
    second, best = np.sort(by_signature[keys == np.bincount(keys).argmax()].mean(axis=0))[-2:]
    return tonality, bool(best - second > _CLEAR_LEAD)
