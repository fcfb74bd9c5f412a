"""Which parts of a song a transfer changed, and in which bars."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import Analysis
from upmt_hf.theory.keys import playable

Kind = Literal["melody", "doubling", "backing"]
KINDS: tuple[Kind, ...] = ("melody", "doubling", "backing")
_IDENTITY = ("start", "track", "outlet", "pitch", "end")


@dataclass(frozen=True)
class Change:
    """The changed notes of one kind in one part.

    Attributes:
        part: Index into `Song.parts`.
        name: The part's name, which may be empty.
        kind: The melody with its ornaments, its doublings and parallel harmonies, or the accompaniment.
        bars: The (first, last) of each run of bars in which such notes start.
    """

    part: int
    name: str
    kind: Kind
    bars: tuple[tuple[int, int], ...]


def changed_parts(source: Analysis, output: Analysis, shift: int = 0) -> list[Change]:
    """What differs between a song and its rewriting, apart from a transposition by `shift`; the melody comes first."""
    same = same_notes(source.song, output.song, shift)
    rows = []
    for song, is_same in zip((source, output), same, strict=True):
        notes = song.song.notes[~is_same]
        bars = source.lead.bars.number(source.grid.steps(notes["start"]))
        rows.append(np.column_stack([_kinds(song)[~is_same], notes["part"], bars]))
    spans: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for kind, part, bar in np.unique(np.concatenate(rows), axis=0).tolist():
        runs = spans.setdefault((kind, part), [])
        runs.append((runs.pop()[0] if runs and runs[-1][1] == bar - 1 else bar, bar))
    return [
        Change(part, source.song.parts[part].name, KINDS[kind], tuple(runs)) for (kind, part), runs in spans.items()
    ]


def same_notes(before: Song, after: Song, shift: int) -> tuple[np.ndarray, np.ndarray]:
    """Which notes of each of two songs the other has too, once the first is moved by `shift` semitones."""
    notes = np.append(before.notes, after.notes)
    moved = np.flatnonzero(before.pitched)
    notes["pitch"][moved] = playable(notes["pitch"][moved] + shift)
    notes["end"][notes["off"] < 0] = -1  # its end is a guess from the notes that follow
    order = note_order(notes)
    differs = [np.diff(notes[field][order], prepend=0) != 0 for field in _IDENTITY]
    identities = np.empty(len(notes), int)
    identities[order] = np.cumsum(np.any(differs, axis=0))
    old, new = np.split(identities, [len(before.notes)])
    return np.isin(old, new), np.isin(new, old)


def note_order(notes: np.ndarray) -> np.ndarray:
    """Indices that sort `NOTE`s by what tells them apart, and so alike before and after a file is written."""
    return np.lexsort([notes[field] for field in reversed(_IDENTITY)])


def _kinds(song: Analysis) -> np.ndarray:
    """For each note, an index into `KINDS`. An ornament or an overtone is of its owner's kind."""
    kinds = np.full(len(song.song.notes), KINDS.index("backing"))
    kinds[song.followers.notes] = KINDS.index("doubling")
    kinds[song.melody.notes] = KINDS.index("melody")
    return kinds[song.melody.embellished.owners]
