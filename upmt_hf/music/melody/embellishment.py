"""Notes that belong to another note: its grace notes, the rest of its trill, and a transcriber's overtones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from upmt_hf.formats.song import Song
from upmt_hf.music.time.grid import Grid

# The longest that a note of an ornament lasts until the next, as pairs of (quarter notes, seconds) that both hold.
_GRACE_PACES = ((0.12, 0.13), (0.135, 0.085), (0.2, 0.06))
_TRILL_PACES = ((0.18, 0.15), (0.26, 0.105))
_LONGEST = 0.3  # quarter notes that such a note is held
_ON_TIME = 0.03  # quarter notes
_REACH = 8  # notes among which the next of an ornament is sought
_WIDEST_GRACE, _WIDEST_TRILL = 7, 2  # semitones
_SEMITONE_STRAIN = 0.01  # quarter notes of delay that count as much as a semitone in choosing the next note
_MOST_GRACES, _FEWEST_IN_TRILL = 4, 6
_MAIN_NOTE = 2.5  # times as long as a grace note

_HARMONICS = (12, 19, 24, 28, -12)  # semitones above the note; the last is a pitch tracker's octave error
_QUIET = 0.7  # of a velocity
_SLACK = 0.15  # quarter notes by which an overtone may stick out of its note
_FEWEST_OVERTONES, _MOSTLY = 2, 0.6  # a count, and a share of the quiet notes


@dataclass(frozen=True, eq=False)
class Embellishments:
    """One entry for each of `Song.notes`.

    Attributes:
        owners: The note that it belongs to, which is itself for a plain note.
        is_overtone: Whether it sounds with its owner, and not before or after it.
        starts: The tick at which it is heard to start: that of its ornament, if the ornament takes the beat.
        ends: The tick at which it ends, with its trill.
    """

    owners: np.ndarray
    is_overtone: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @property
    def is_plain(self) -> np.ndarray:
        """Which notes stand for themselves."""
        return self.owners == np.arange(len(self.owners))


def find_embellishments(song: Song, grid: Grid, plain: np.ndarray | None = None) -> Embellishments:
    """Find what embellishes each pitched note of a song. The notes in `plain` are known to stand for themselves."""
    ticks, own = song.notes["start"], np.arange(len(song.notes))
    starts, ends = grid.quarters(ticks).round(7), grid.quarters(song.notes["end"]).round(7)
    is_free = np.ones(len(own), bool)
    is_free[own[:0] if plain is None else plain] = False
    owners = np.where(is_free, _fundamentals(song, starts, ends), own)
    found = Embellishments(owners, owners != own, ticks.copy(), song.notes["end"].copy())
    for main, figure in _ornaments(song, np.flatnonzero(song.pitched & found.is_plain), starts, ends):
        if not is_free[figure].all():
            continue
        owners[figure] = main
        if _weakness(starts[figure[0]]) < _weakness(starts[main]) or figure[-1] > main:
            found.starts[main] = min(found.starts[main], ticks[figure[0]])
        found.ends[main] = max(found.ends[main], song.notes["end"][figure[-1]])
    while (owners != owners[owners]).any():  # such as the overtone of a grace note before a trill
        owners[:] = owners[owners]
    return found


def _weakness(start: float) -> int:
    """How weak a moment is: 1 on a beat, 2 on an eighth, 3 on a triplet, 4 on a sixteenth, and otherwise 5."""
    return next((n for n in (1, 2, 3, 4) if abs(start * n - round(start * n)) <= _ON_TIME * n), 5)


def _fundamentals(song: Song, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """For each note, the louder one of which it is an overtone, or else itself.

    Only a part whose quiet notes are mostly overtones that start with their notes has any: others are chance.
    """
    parts, pitches, velocities = song.notes["part"], song.notes["pitch"], song.notes["velocity"]
    owners = np.arange(len(parts))
    usual = np.bincount(parts, velocities**3) / np.maximum(np.bincount(parts, velocities**2), 1)  # led by loud notes
    is_quiet = velocities <= _QUIET * usual[parts]
    quiet, loud = np.flatnonzero(song.pitched & is_quiet), np.flatnonzero(song.pitched & ~is_quiet)
    if not len(quiet) or not len(loud):
        return owners
    lines, span = parts * 256 + pitches, ends.max() - starts.min() + 1
    loud = loud[np.argsort(lines[loud], kind="stable")]
    wanted = lines[quiet] - np.array(_HARMONICS)[:, None]
    latest = np.searchsorted(lines[loud] * span + starts[loud], wanted * span + starts[quiet] + _SLACK) - 1
    under = loud[np.maximum(latest, 0)]
    fits = (latest >= 0) & (lines[under] == wanted) & (ends[quiet] <= ends[under] + _SLACK)
    fits &= velocities[quiet] <= _QUIET * velocities[under]
    explained = np.bincount(parts[quiet], (fits & (starts[quiet] - starts[under] <= 2 * _SLACK)).any(axis=0))
    is_transcribed = explained >= np.maximum(_MOSTLY * np.bincount(parts[quiet]), _FEWEST_OVERTONES)
    chosen = np.flatnonzero(fits.any(axis=0) & is_transcribed[parts[quiet]])
    owners[quiet[chosen]] = under[fits.argmax(axis=0)[chosen], chosen]
    return owners


def _ornaments(song: Song, notes: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    """Each ornamented note, and the other notes of its ornament in time order."""
    following, is_grace, is_trill = _quick_steps(song, notes, starts, ends)
    pitches, lengths = song.notes["pitch"], ends - starts
    for run in _runs(following):
        graces: list[int] = []
        at = 0
        while at < len(run):
            trill = _trill_from(run, at, pitches, is_trill)
            # A long note on the beat is not the trill's last, but what it leads to.
            if trill and lengths[trill[-1]] > _LONGEST and _weakness(starts[trill[-1]]) == 1:
                trill.pop()
            main = min(trill, key=lambda note: pitches[note]) if trill else run[at]
            is_main = trill or (graces and lengths[main] >= _MAIN_NOTE * (starts[main] - starts[graces[-1]]))
            if is_main and 0 < len(graces) <= _MOST_GRACES:
                yield main, graces
            if trill:
                yield main, [note for note in trill if note != main]
            graces = [*graces[-_MOST_GRACES:], main] if is_grace[main] and not is_main else []
            at += max(len(trill), 1)


def _quick_steps(
    song: Song, notes: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[dict[int, int], np.ndarray, np.ndarray]:
    """The nearby note that each very short note leads straight to, and whose step is as quick as a grace or a trill."""
    parts, pitches = song.notes["part"], song.notes["pitch"]
    notes = notes[np.argsort(parts[notes], kind="stable")]
    places = np.flatnonzero(ends[notes] - starts[notes] <= _LONGEST)
    short, later = notes[places], notes.take(places + np.arange(1, _REACH + 1)[:, None], mode="clip")
    waits, moves = starts[later] - starts[short], np.abs(pitches[later] - pitches[short])
    follows = (parts[later] == parts[short]) & (moves <= _WIDEST_GRACE) & (waits <= _TRILL_PACES[-1][0])
    follows &= waits > (ends[short] - starts[short]) / 2  # the notes of a spread chord are held together
    strain = np.abs(starts[later] - ends[short]) + _SEMITONE_STRAIN * moves
    best = np.where(follows, strain, np.inf).argmin(axis=0), np.arange(len(short))
    short, later, waits = (each[follows[best]] for each in (short, later[best], waits[best]))
    seconds = song.seconds(song.notes["start"][later]) - song.seconds(song.notes["start"][short])

    is_grace, is_trill = np.zeros((2, len(parts)), bool)
    for is_quick, paces in ((is_grace, _GRACE_PACES), (is_trill, _TRILL_PACES)):
        is_quick[short] = np.any([(waits <= beats) & (seconds <= time) for beats, time in paces], axis=0)
    is_grace[short] &= pitches[short] != pitches[later]
    quick = (is_grace | is_trill)[short]
    return dict(zip(short[quick].tolist(), later[quick].tolist(), strict=True)), is_grace, is_trill


def _runs(following: dict[int, int]) -> Iterator[list[int]]:
    """Chains of notes that each lead to the next. Where two chains meet, only the first goes on."""
    for first in list(following):
        run = [first]
        while run[-1] in following:
            run.append(following.pop(run[-1]))
        if len(run) > 1:
            yield run


def _trill_from(run: list[int], at: int, pitches: np.ndarray, is_trill: np.ndarray) -> list[int]:
    """The notes from a place in a run that alternate between two neighbouring pitches, if they are enough."""
    end = at + 1
    if end < len(run) and 0 < abs(pitches[run[end]] - pitches[run[at]]) <= _WIDEST_TRILL:
        while end < len(run) and is_trill[run[end - 1]] and pitches[run[end]] == pitches[run[at + (end - at) % 2]]:
            end += 1
    return run[at:end] if end - at >= _FEWEST_IN_TRILL else []
