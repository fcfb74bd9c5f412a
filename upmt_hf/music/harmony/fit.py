"""How badly each pitch class would fit a song at a given moment."""

import numpy as np

from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import STEPS, Lead
from upmt_hf.theory.chords import CHORD_TONES, NO_CHORD
from upmt_hf.theory.chroma import sounding
from upmt_hf.theory.keys import relative_major, scale

EARSHOT = 7.9  # quarter notes within which a pitch class counts as part of the local key
# The triads of a major key and its relative minor, as chord codes in C, and how usual each is.
_TRIADS = np.array([0, 5, 7, 21, 14, 16, 4])
_TRIAD_ODDS = np.log([0.3, 0.17, 0.2, 0.15, 0.09, 0.07, 0.02])


def rubs(tones: np.ndarray) -> np.ndarray:
    """How far each of (..., 12) pitch classes lies a semitone from a sounding one without sounding itself."""
    return np.maximum(np.roll(tones, 1, -1), np.roll(tones, -1, -1)) * (1 - tones)


def heard_nearby(analysis: Analysis, times: np.ndarray) -> np.ndarray:
    """Which pitch classes a song strikes within earshot of some times, in quarter notes: (times, 12)."""
    starts, _, pitches = analysis.timed(np.flatnonzero(analysis.song.pitched))
    return sounding(starts, starts + 0.01, pitches, times - EARSHOT, times + EARSHOT) > 0


def misfit(analysis: Analysis, onsets: np.ndarray, durations: np.ndarray, at_rest: np.ndarray) -> np.ndarray:
    """The cost, in nats, of each pitch class for some melody notes: (notes, 12).

    Long and accented notes must agree with what sounds under them, while short weak ones may pass.

    Args:
        analysis: The song that the notes are for.
        onsets: In steps.
        durations: In steps.
        at_rest: True for notes that end a phrase.
    """
    lead = analysis.lead
    starts, lengths = onsets / STEPS, durations / STEPS
    original = lead.sounding_at(onsets)
    share = sounding(*analysis.timed(analysis.backing), starts, starts + lengths) / lengths[:, None]
    heard = np.clip((share - 0.15) / 0.2, 0, 1)

    # Where the accompaniment is thin or silent, the listener still hears its chord, or the one the tune implies.
    chord, chord_rub = _chord_tones(lead)
    thin = np.clip(1 - heard.sum(axis=1, keepdims=True) / 3, 0.25, 1)
    rub = np.maximum(rubs(heard), thin * chord_rub[original] * (1 - heard))
    outside = 1 - np.maximum(chord[original], 0.7 * heard)

    own = np.arange(12) == lead.pitches[original, None] % 12
    foreign = 22 * ~(scale(lead.keys[original]) | own) * (1 - 0.8 * heard) + 22 * ~heard_nearby(analysis, starts)

    weight = np.minimum(lengths, 2.5)[:, None]
    stress = weight + lead.bars.accent(onsets)[:, None] * np.minimum(2 * weight, 1)
    forgiven = np.where(own, 0.6, 1)  # the composer's own dissonance is meant
    return forgiven * ((0.5 + 18.5 * weight + 3 * stress) * rub + (stress + 8 * at_rest[:, None]) * outside) + foreign


def _chord_tones(lead: Lead) -> tuple[np.ndarray, np.ndarray]:
    """For each note, the chance that each pitch class is in its chord, and that it rubs against that chord."""
    starts, ends = lead.onsets / STEPS, (lead.onsets + lead.gaps.clip(max=2 * STEPS)) / STEPS
    bar = lead.bars.index(lead.onsets)
    bar_start = lead.bars.starts[bar] / STEPS
    bar_end = bar_start + 4 * np.divide(*lead.bars.metres[bar].T)
    context = sum(
        sounding(starts, ends, lead.pitches, *span) / (span[1] - span[0])[:, None]
        for span in ((starts, ends), (bar_start, bar_end), (starts - 0.5, starts + 1.5))
    )
    triads = CHORD_TONES[_TRIADS // 12 * 12 + (_TRIADS + relative_major(lead.keys)[:, None]) % 12].astype(float)
    odds = np.exp(_TRIAD_ODDS + 2 * np.einsum("np,ntp->nt", context, triads))
    chances = odds / odds.sum(axis=1, keepdims=True)
    known, given = (lead.chords != NO_CHORD)[:, None], CHORD_TONES[lead.chords].astype(float)
    tones = np.where(known, given, np.einsum("nt,ntp->np", chances, triads))
    return tones, np.where(known, rubs(given), 1.5 * np.einsum("nt,ntp->np", chances, rubs(triads)))
