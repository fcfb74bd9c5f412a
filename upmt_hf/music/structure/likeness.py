"""Which passages of a song sound alike, beat by beat."""

from typing import NamedTuple

import numpy as np

from upmt_hf.music.lead import Lead
from upmt_hf.theory.chords import chord_tones
from upmt_hf.theory.indexing import latest
from upmt_hf.theory.keys import relative_major

SLOTS = 4  # in a beat
_RING = 2  # beats for which a note is taken to last if no other follows, however it is played
_LONGEST_PASSAGE = 768  # beats that are compared with each other; the cost grows with their square
_SPANS = (2, 4, 8)  # bars over which likeness is averaged
_TWIN_LIKENESS = 0.6
_TUNE, _RHYTHM, _HARMONY = 0.5, 0.25, 0.25  # shares of a beat's likeness


class Returns(NamedTuple):
    """How the music around each beat comes again elsewhere.

    Attributes:
        features: (beats, features).
        twins: (beats, 2): the beats at the same place in its two best repeats, or itself.
    """

    features: np.ndarray
    twins: np.ndarray


def slots_of(lead: Lead, beats: np.ndarray) -> np.ndarray:
    """The slot in which each note starts, counted from the first beat."""
    edges = np.append(beats, 2 * beats[-1] - beats[-2])
    return (
        np.rint(np.interp(lead.onsets, edges, np.arange(len(edges)) * SLOTS))
        .astype(int)
        .clip(0, len(beats) * SLOTS - 1)
    )


def fingerprints(lead: Lead, beats: np.ndarray) -> np.ndarray:
    """A vector for each beat. The dot product of two is 1 if tune, rhythm and chord agree, in whatever key."""
    slots, every = slots_of(lead, beats), np.arange(len(beats) * SLOTS)
    note = latest(slots, every)
    sounds = (every >= slots[note]) & (every < slots[note] + _RING * SLOTS)
    degrees = (lead.pitches - relative_major(lead.keys)) % 12
    tune = np.column_stack([np.eye(12)[degrees[note]] * sounds[:, None], 0.7 * ~sounds]) / np.sqrt(SLOTS)
    struck = np.isin(every, slots).reshape(-1, SLOTS)
    rhythm = np.column_stack([struck, 0.5 * ~struck])
    from_tonic = (np.arange(12) + relative_major(lead.tonality.at(beats))[:, None]) % 12
    chords = np.take_along_axis(chord_tones(lead.harmony.at(beats)), from_tonic, axis=1)
    parts = ((_TUNE, tune.reshape(len(beats), -1)), (_RHYTHM, _unit(rhythm)), (_HARMONY, _unit(chords)))
    return np.hstack([np.sqrt(share) * part for share, part in parts]).astype(np.float32)


def find_returns(prints: np.ndarray, bar: int) -> Returns:
    """Where repeats start and end, from `fingerprints` and the beats in a bar."""
    passages = np.array_split(np.arange(len(prints)), -(-len(prints) // _LONGEST_PASSAGE))
    found = [_returns(prints[beats], bar) for beats in passages]
    twins = [beats[each.twins] for beats, each in zip(passages, found, strict=True)]
    return Returns(np.vstack([each.features for each in found]), np.vstack(twins))


def _returns(prints: np.ndarray, bar: int) -> Returns:
    count, margin = len(prints), _SPANS[-1] * bar
    beat, lags = np.arange(count), np.arange(count + margin)  # lags wrap round, through a margin of nothing
    likeness = np.pad(prints @ prints.T, ((0, 0), (0, margin))).round(4)
    by_lag = np.take_along_axis(likeness, (beat[:, None] + lags) % len(lags), axis=1)
    by_lag[:, np.minimum(lags, len(lags) - lags) < 2 * bar] = 0
    totals = np.pad(by_lag, ((margin + 1, margin), (0, 0))).cumsum(axis=0)

    def mean(since: int, until: int) -> np.ndarray:
        """The likeness at each lag over some beats, counted from each beat: (beats, lags)."""
        return (totals[margin + until :][:count] - totals[margin + since :][:count]) / (until - since)

    features = []
    for span in _SPANS:
        ahead, behind = mean(0, span * bar), mean(-span * bar, 0)
        gain = ahead - behind
        returns = np.log1p(np.square(np.maximum(2 * ahead - 1, 0)).sum(axis=1))
        features += [ahead.max(axis=1), behind.max(axis=1), gain.max(axis=1), gain.min(axis=1), returns]
        features += [each[:, way * span * bar % len(lags)] for each in (ahead, behind) for way in (1, -1)]

    around, twins = mean(-2 * bar, 4 * bar).round(3), []
    for _ in range(2):
        lag = around.argmax(axis=1)
        twin = (beat + lag) % len(lags)
        features.append(around[beat, lag])
        twins.append(np.where((around[beat, lag] > _TWIN_LIKENESS) & (twin < count), twin, beat))
        around[beat[:, None], (lag[:, None] + np.arange(-bar, bar + 1)) % len(lags)] = 0
    return Returns(np.column_stack(features), np.column_stack(twins))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
