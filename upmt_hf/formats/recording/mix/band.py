"""The beat, bars and chords of a band."""

from itertools import product

import numpy as np

from upmt_hf.formats.recording.hearing import Hearing, smoothed
from upmt_hf.formats.recording.rhythm import Beat
from upmt_hf.formats.recording.spectrum import FRAME_SECONDS
from upmt_hf.theory.chords import CHORD_TONES, NO_CHORD
from upmt_hf.theory.chroma import steadiest_path

_TEMPOS = np.geomspace(72, 200, 300)  # beats a minute; a slower song counts double, or its sixteenths are too coarse
_USUAL_TEMPO = 108
_TEMPO_SPREAD = 0.6  # of the log tempo
_PERIODS_COMPARED = np.arange(1, 5)
_STEADINESS = 120.0  # price of a beat's squared log distance from the period, in deviations of the evidence
_FITTED_BEATS = 5  # the time of each beat is read off a line through so many
_NEW_PHASE_COST = 12.0  # log odds that a bar of another length has to win back
_WALTZ_ODDS = 0.03  # log odds a beat by which three beats must beat four
_CHORD_COST = 0.9  # of a change, in matching tones for one beat
_LEAST_MATCH = 0.3  # a chord that matches worse is none
_TRIADS = np.stack([CHORD_TONES[:24] - 0.25, np.eye(12)[np.arange(24) % 12] / 2], axis=1)  # as `Hearing.chord`
_ONSET_BLUR = 0.035  # seconds by which a heard onset is usually off
_LAGS = (0, -0.02, 0.02, 0.04)  # seconds by which a singer may sit behind the beat throughout
# The places in a beat where a note may start, and the share of notes at each: straight, and swung.
# The share on the beat is the same in both, since a note there says nothing about the feel.
_FEELS = (((0, 1 / 4, 1 / 2, 3 / 4), (0.42, 0.06, 0.42, 0.1)), ((0, 1 / 3, 2 / 3), (0.42, 0.12, 0.46)))


def band_beat(hearing: Hearing) -> Beat:
    """The beats from the start of the recording to its end, and the bar lines among them."""
    frames = _beat_frames(hearing.beat, _period(hearing.beat))
    chances = np.clip(smoothed(hearing.downbeat, 3)[frames] / (smoothed(hearing.beat, 3)[frames] + 0.05), 0.03, 0.97)
    odds = np.log(chances / (1 - chances))
    readings = {bar: _bar_lines(odds - odds.mean(), bar) for bar in (4, 3)}
    bar = max(readings, key=lambda bar: readings[bar][0] - _WALTZ_ODDS * len(frames) * (bar == 3))
    seconds = frames * FRAME_SECONDS
    inner = slice(_FITTED_BEATS // 2, -(_FITTED_BEATS // 2))
    seconds[inner] = smoothed(seconds, _FITTED_BEATS)[inner]
    return Beat(seconds, np.arange(len(seconds), dtype=float), readings[bar][1], bar)


def _period(evidence: np.ndarray) -> float:
    """The frames in a beat: the lag at whose multiples the evidence is most like itself."""
    spectrum = np.fft.rfft(evidence - evidence.mean(), 2 * len(evidence))
    likeness = np.fft.irfft(np.abs(spectrum) ** 2)[: len(evidence)]
    periods = 60 / _TEMPOS / FRAME_SECONDS
    support = np.interp(periods[:, None] * _PERIODS_COMPARED, np.arange(len(likeness)), likeness).mean(axis=1)
    return periods[np.argmax(support * np.exp(-0.5 * (np.log(_TEMPOS / _USUAL_TEMPO) / _TEMPO_SPREAD) ** 2))]


def _beat_frames(evidence: np.ndarray, period: float) -> np.ndarray:
    """The chain of frames, about a period apart, that has the most evidence (dynamic programming)."""
    gaps = np.arange(round(period * 0.6), round(period * 1.6))
    costs = _STEADINESS * np.log(gaps / period) ** 2
    totals = np.pad((evidence - evidence.mean()) / (evidence.std() + 1e-6), (gaps[-1], 0))
    previous = np.zeros(len(totals), int)
    for start in range(gaps[-1], len(totals), gaps[0]):  # frames within the least gap do not depend on each other
        block = np.arange(start, min(start + gaps[0], len(totals)))
        options = totals[block[:, None] - gaps] - costs
        totals[block] += options.max(axis=1)
        previous[block] = block - gaps[options.argmax(axis=1)]
    chain = [len(totals) - gaps[-1] + np.argmax(totals[-gaps[-1] :])]
    while previous[chain[-1]] >= gaps[-1]:
        chain.append(previous[chain[-1]])
    return np.array(chain[::-1]) - gaps[-1]


def _bar_lines(odds: np.ndarray, bar: int) -> tuple[float, np.ndarray]:
    """How well bars of `bar` beats explain each beat's log odds of starting one, and which beats then do."""
    beats = np.arange(len(odds))
    phases = steadiest_path(odds[:, None] * (beats[:, None] % bar == np.arange(bar)), _NEW_PHASE_COST)
    lines = beats[beats % bar == phases]
    score = odds[lines].sum() - _NEW_PHASE_COST * np.count_nonzero(np.diff(phases))
    return score, lines[np.diff(lines, prepend=-bar) > 1]


def on_grid(seconds: np.ndarray, beat: Beat) -> np.ndarray:
    """The quarter note at which each onset was meant, in the feel that suits the whole song best."""
    blur = _ONSET_BLUR * beat.pace
    readings = []
    for (places, shares), lag in product(_FEELS, _LAGS):
        quarters = beat.quarters_at(seconds - lag)
        options = np.floor(quarters)[:, None] + [*places, 1]
        likelihoods = np.append(shares, shares[0]) * np.exp(-0.5 * ((options - quarters[:, None]) / blur) ** 2)
        chosen = options[np.arange(len(options)), likelihoods.argmax(axis=1)]
        readings.append((np.log(likelihoods.sum(axis=1) + 0.01).sum(), chosen))
    return max(readings, key=lambda reading: reading[0])[1]


def beat_chords(hearing: Hearing, beat: Beat) -> np.ndarray:
    """The major or minor triad of each beat, or `NO_CHORD`."""
    frames = np.rint(beat.seconds / FRAME_SECONDS).astype(int)
    lengths = np.maximum(np.diff(frames, append=len(hearing.chord)), 1)
    heard = np.add.reduceat(hearing.chord * hearing.band[:, None, None], frames) / lengths[:, None, None]
    matches = np.einsum("bkp,ckp->bc", heard, _TRIADS)
    path = steadiest_path(np.column_stack([matches, np.full(len(matches), _LEAST_MATCH)]), _CHORD_COST)
    return np.where(path < len(_TRIADS), path, NO_CHORD)
