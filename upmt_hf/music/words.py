"""Which melody note each syllable of the lyrics is sung on."""

import re
from collections.abc import Sequence

import numpy as np

from upmt_hf.formats.song import Song
from upmt_hf.music.time.grid import Grid
from upmt_hf.theory.indexing import nearest

_REACH = 0.5  # quarter notes; karaoke files show a syllable a little before its note


def sung_notes(song: Song, grid: Grid, melody_starts: np.ndarray) -> np.ndarray:
    """For each of `song.syllables`, its note's position in a melody that starts at these ticks, or -1."""
    times = grid.quarters(np.array([tick for tick, _ in song.syllables], int))
    onsets = grid.quarters(melody_starts)
    notes = nearest(onsets, times)
    return np.where(np.abs(onsets[notes] - times) <= _REACH, notes, -1)


def note_words(song: Song, grid: Grid, melody_starts: np.ndarray) -> list[str]:
    """The syllable of each melody note, with its space or hyphen, or ""."""
    words = [""] * len(melody_starts)
    for note, (_, syllable) in zip(sung_notes(song, grid, melody_starts).tolist(), song.syllables, strict=True):
        if note >= 0:
            words[note] += syllable
    return words


def joined(words: Sequence[str], notes: range) -> str:
    """The text of some notes. Files mark either the ends of words, with spaces, or their middles, with hyphens."""
    between = "" if has_spaces(words) else " "
    text = between.join(filter(None, words[notes.start : notes.stop]))
    return " ".join(re.sub(r"(?<=\w) ?- ?(?=\w)", "", text).split())


def has_spaces(words: Sequence[str]) -> bool:
    """Whether the lyrics mark the ends of words."""
    return any(syllable != syllable.strip() for syllable in words)
