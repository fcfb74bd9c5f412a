"""Notes that play the melody along with it, in unison, octaves, thirds or sixths."""

from dataclasses import dataclass

import numpy as np

from upmt_hf.formats.song import Song
from upmt_hf.music.melody.embellishment import Embellishments, find_embellishments
from upmt_hf.music.time.grid import Grid
from upmt_hf.theory.indexing import nearest

_TOGETHER = 0.12  # quarter notes; just under a thirty-second, since two players each miss the beat
_ECHO_STEPS = 12  # delays tried, each way, up to a quarter note
_THIRDS, _SIXTHS = (3, 4), (8, 9)
# How many of the melody's pitches in a row another line must take before that is no coincidence.
_DOUBLING_RUN, _HARMONY_RUN, _PHRASE = 8, 24, 4
# The share of a part's notes that shows it is there for nothing else. A hymn's alto is largely thirds and sixths too.
_DOUBLING_SHARE, _HARMONY_SHARE = 0.8, 0.93
_PHRASE_SHARE = 0.5  # of a harmony part's notes, in runs of at least a phrase
_ECHO_REACH = 4  # melody notes on each side that an echo may copy


@dataclass(frozen=True, eq=False)
class Followers:
    """The notes that move when the melody does.

    Attributes:
        notes: Indices into `Song.notes`.
        leaders: For each, the position in the melody of the note that it follows.
        rigid: For each, whether it keeps its interval whatever that is, as an overtone or an ornament does.
    """

    notes: np.ndarray
    leaders: np.ndarray
    rigid: np.ndarray


def find_followers(song: Song, grid: Grid, melody: np.ndarray, embellished: Embellishments | None = None) -> Followers:
    """Find the doublings, parallel harmonies and overtones of `melody`, which indexes `song.notes` in time order.

    The ornaments of a doubling follow too. Those of the melody itself go with their `Embellishments.owners`.
    """
    embellished = embellished or find_embellishments(song, grid, plain=melody)
    leaders = np.full(len(song.notes), -1)
    leaders[melody] = np.arange(len(melody))
    is_melody = leaders >= 0
    others = np.flatnonzero(song.pitched & embellished.is_plain & ~is_melody)
    times = grid.quarters(embellished.starts).round(7)
    follows, their_leaders = _lines_along(song, times, melody, others)
    leaders[others[follows]] = their_leaders[follows]

    leaders = leaders[embellished.owners]
    is_own_ornament = is_melody[embellished.owners] & ~embellished.is_overtone
    notes = np.flatnonzero((leaders >= 0) & ~is_melody & ~is_own_ornament)
    return Followers(notes, leaders[notes], ~embellished.is_plain[notes])


def _lines_along(
    song: Song, times: np.ndarray, melody: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the other notes follow the melody, and the position in it of the note nearest to each."""
    pitches, parts = song.notes["pitch"], song.notes["part"]
    onsets = times[melody]
    starts = times[others] - _delays(times[others], pitches[others], parts[others], onsets, pitches[melody])
    leaders = nearest(onsets, starts)
    lag = starts - onsets[leaders]
    together = np.abs(lag) <= _TOGETHER
    intervals = pitches[others] - pitches[melody][leaders]
    moves = np.append(0, np.cumsum(np.diff(pitches[melody]) != 0))[leaders]  # a repeated pitch proves nothing
    part, own = parts[others], parts[others] == parts[melody][leaders]
    beside = np.abs(lag) <= 1  # what a part plays while the melody rests is no evidence

    def share(matches: np.ndarray) -> np.ndarray:
        return (np.bincount(part, matches) / np.maximum(np.bincount(part, beside), 1))[part]

    doubles = together & (intervals % 12 == 0)
    parallel = together & np.isin(np.abs(intervals) % 12, _THIRDS + _SIXTHS)
    doubling_runs = _run_lengths(part * 256 + intervals, moves, doubles)
    parallel_runs = _run_lengths(part * 256 + intervals // 6, moves, parallel)  # major and minor are one line

    follows = (doubling_runs >= _DOUBLING_RUN) | (parallel_runs >= _HARMONY_RUN)
    follows |= doubles & own & ((intervals == 0) | (share(doubles) >= _DOUBLING_SHARE))
    follows |= doubles & (share(doubling_runs >= _PHRASE) >= _DOUBLING_SHARE)
    in_phrases = share(np.maximum(doubling_runs, parallel_runs) >= _PHRASE) >= _PHRASE_SHARE
    follows |= together & in_phrases & (share(parallel | (doubling_runs >= _PHRASE)) >= _HARMONY_SHARE)
    return follows, leaders


def _delays(
    starts: np.ndarray, pitches: np.ndarray, parts: np.ndarray, onsets: np.ndarray, tune: np.ndarray
) -> np.ndarray:
    """For each note, how many quarter notes late its part copies the tune, as an echo track does; usually 0."""
    near = (nearest(onsets, starts) + np.arange(-_ECHO_REACH, _ECHO_REACH + 1)[:, None]).clip(0, len(onsets) - 1)
    lags = np.rint((starts - onsets[near]) * _ECHO_STEPS).astype(int)
    copies = ((pitches - tune[near]) % 12 == 0) & (np.abs(lags) <= _ECHO_STEPS)
    sizes = np.bincount(parts)
    tried = 2 * _ECHO_STEPS + 1
    votes = np.bincount((parts * tried + lags + _ECHO_STEPS)[copies], minlength=len(sizes) * tried).reshape(-1, tried)
    echoes = votes.max(axis=1) >= np.maximum(_DOUBLING_SHARE * sizes, _DOUBLING_RUN)
    return (echoes * (votes.argmax(axis=1) / _ECHO_STEPS - 1))[parts]


def _run_lengths(lines: np.ndarray, moves: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """For each matching note, the most melody moves in a row that its line makes in the same passage; else 0.

    A passage goes on over one missed move, such as an ornament that only the melody plays.
    """
    chosen = np.flatnonzero(matches)
    chosen = chosen[np.lexsort((moves[chosen], lines[chosen]))]
    lengths = np.zeros(len(matches), int)
    if len(chosen):
        skips = np.append(3, np.where(np.diff(lines[chosen]) == 0, np.diff(moves[chosen]), 3))
        runs, passages = np.cumsum(skips > 1) - 1, np.cumsum(skips > 2) - 1
        longest = np.maximum.reduceat(np.bincount(runs, skips > 0)[runs], np.flatnonzero(skips > 2))
        lengths[chosen] = longest[passages]
    return lengths
