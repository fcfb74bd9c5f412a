"""Finding room for new notes. On one channel a key cannot be pressed twice: one release would end both notes."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from upmt_hf.formats.song import NEVER, Song

_LONGEST_WAIT = 0.25  # quarter notes that a note may wait for a key, as after a legato note of the same pitch
_KEYS_APART = 256  # between outlets, so that a key out of range is not one of the next outlet's
_SHORTEST = 0.125  # quarter notes to which a note may be cut when its key is needed again


class _Held(NamedTuple):
    """When one track holds one key: spans of ticks in time order, which do not overlap."""

    starts: list[int]
    ends: list[int]


class Keyboard:
    """The keys that are down on each channel of a song, to which notes are added one by one.

    Args:
        song: The song.
        pitches: The pitch that each of its notes has now.
        present: Which of its notes are still there.
    """

    def __init__(self, song: Song, pitches: np.ndarray, present: np.ndarray) -> None:
        self._quarter = song.file.quarter
        self._song, self._notes = song, song.notes[present]
        self._notes["key"] += (pitches - song.notes["pitch"])[present]
        self._notes["end"][self._notes["off"] < 0] = NEVER - 1
        places = self._notes["outlet"] * _KEYS_APART + self._notes["key"]
        self._order = np.argsort(places, kind="stable")
        self._places = places[self._order]
        self._held: dict[int, dict[int, _Held]] = {}
        self._tunings: dict[int, int] = {}

    def seat(self, notes: np.ndarray, choices: Iterable[list[int]]) -> np.ndarray:
        """Give each of some `NOTE`s the first of its choices of pitch that is free, if need be for less time.

        Returns:
            Which found a key. They now hold it, and `notes` has their pitches and ticks.
        """
        seated = np.zeros(len(notes), bool)
        rows = notes[["track", "outlet", "start", "end"]].tolist()
        settled = []
        for index, ((track, outlet, start, end), pitches) in enumerate(zip(rows, choices, strict=True)):
            for pitch in pitches:
                tracks = self._holders(outlet, pitch)
                if 0 <= pitch < 128 and (span := self._room(tracks, track, start, end)):
                    held = tracks.setdefault(track, _Held([], []))
                    place = bisect_right(held.starts, span[0])
                    held.starts.insert(place, span[0])
                    held.ends.insert(place, span[1])
                    seated[index] = True
                    settled.append((*span, pitch))
                    break
        notes["start"][seated], notes["end"][seated], notes["pitch"][seated] = np.array(settled, int).reshape(-1, 3).T
        return seated

    def _room(self, tracks: dict[int, _Held], track: int, start: int, end: int) -> tuple[int, int] | None:
        """The part of a span for which a key is free, if it is enough."""
        half = (end - start) / 2
        latest_start = start + min(_LONGEST_WAIT * self._quarter, half)
        while start <= latest_start:
            press, release = _next_held(tracks, track, start)
            if press > start:
                end = min(end, press)
                return (start, end) if end - start >= min(_SHORTEST * self._quarter, half) else None
            start = release
        return None

    def _holders(self, outlet: int, pitch: int) -> dict[int, _Held]:
        """When each track holds the key that sounds a pitch."""
        if outlet not in self._tunings:
            own = self._song.notes[self._song.outlets == outlet]
            self._tunings[outlet] = int(np.quantile(own["pitch"] - own["key"], 0.5, method="lower"))
        place = outlet * _KEYS_APART + pitch - self._tunings[outlet]
        if place not in self._held:
            tracks = self._held[place] = {}
            notes = self._notes[self._order[slice(*np.searchsorted(self._places, [place, place + 1]))]]
            for track, start, end in notes[["track", "start", "end"]].tolist():
                starts, ends = tracks.setdefault(track, _Held([], []))
                if ends and start <= ends[-1]:
                    ends[-1] = max(ends[-1], end)
                else:
                    starts.append(start)
                    ends.append(end)
        return self._held[place]


def _next_held(tracks: dict[int, _Held], track: int, tick: int) -> tuple[int, int]:
    """The first span that is not over by a tick in which a key is closed to one track."""
    spans = [(NEVER, NEVER)]
    for other, (starts, ends) in tracks.items():
        margin = int(other != track)  # within a tick, the order of two tracks' events cannot be chosen
        if (first := bisect_right(ends, tick - margin)) < len(ends):
            spans.append((starts[first] - margin, ends[first] + margin))
    return min(spans)


def holding(song: Song, among: np.ndarray, notes: np.ndarray) -> np.ndarray:
    """Those of some of a song's notes that hold the key of one of some new `NOTE`s as it is struck."""
    if not len(notes):
        return among[:0]
    held, span = song.notes[among], max(song.notes["end"].max(), notes["end"].max()) + song.file.quarter
    presses = np.sort((notes["outlet"] * 128 + notes["pitch"]) * span + notes["start"])
    places = (held["outlet"] * 128 + held["pitch"]) * span
    earliest = (held["start"] - int(_SHORTEST * song.file.quarter)).clip(min=0)
    return among[np.searchsorted(presses, places + held["end"]) > np.searchsorted(presses, places + earliest)]
