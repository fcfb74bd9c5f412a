"""Finding the new melody in an output that was saved earlier, with the help of its input."""

from collections import Counter
from dataclasses import replace

import numpy as np

from upmt_hf.editing.changes import same_notes
from upmt_hf.formats.reading import read_song
from upmt_hf.formats.song import Song, SongSource
from upmt_hf.music.analysis import Analysis, analyse, with_melody
from upmt_hf.music.melody.embellishment import find_embellishments
from upmt_hf.music.melody.voice import timed_notes, top_line
from upmt_hf.theory.indexing import nearest

_LEAST_SHARED = 0.5  # of the accompaniment; with less, the file is no edited copy of the input
_BASS_DISTANCE = 10  # semitones under the old melody's lowest note, from which a note is no part of the new one


def recognise(source: Analysis, output: SongSource) -> Analysis:
    """An earlier output of `source`. Its melody is the same events or, in a new rhythm, what is new in their part.

    A file that is no edited copy of `source` is analysed like any other.
    """
    song = read_song(output)
    before, after = (np.lexsort((each.notes["on"], each.tracks)) for each in (source.song, song))
    timing = ["track", "outlet", "start", "end"]
    if np.array_equal(source.song.notes[timing][before], song.notes[timing][after]):
        return with_melody(source, song, after[np.argsort(before)[source.melody.notes]])
    if _layout(song) != _layout(source.song):
        return analyse(song)
    shift = _shift(source.song, song)
    kept, is_old = same_notes(source.song, song, shift)
    if kept[source.backing].sum() < _LEAST_SHARED * len(source.backing):
        return analyse(song, track=source.melody.part + 1)
    return with_melody(source, song, _melody(source, song, shift, kept, is_old))


def _layout(song: Song) -> tuple[int, list[tuple[int, str]]]:
    return song.file.division, [(part.track, part.name) for part in song.parts]


def _shift(before: Song, after: Song) -> int:
    """The commonest interval between notes that two songs play at the same time in the same part."""
    old, new = ({(part, start, end): pitch for part, start, end, pitch in _rows(each)} for each in (before, after))
    intervals = Counter(new[when] - old[when] for when in old.keys() & new.keys())
    return max(sorted(intervals, key=abs), key=intervals.__getitem__, default=0)


def _rows(song: Song) -> list[tuple[int, int, int, int]]:
    return song.notes[song.pitched][["part", "start", "end", "pitch"]].tolist()


def _melody(source: Analysis, song: Song, shift: int, kept: np.ndarray, is_old: np.ndarray) -> np.ndarray:
    """The melody notes that were kept, and the top line of the new notes in the part that had the melody there.

    Args:
        source: The input.
        song: The output.
        shift: Semitones by which it has moved.
        kept: Which of the input's notes the output has.
        is_old: Which of the output's notes the input has.
    """
    old, notes, tune = source.song.notes, song.notes, source.melody.notes

    carriers = old["part"][tune][nearest(old["start"][tune], notes["start"])]
    is_new = ~is_old & song.pitched & (notes["part"] == carriers)
    is_new &= ~find_embellishments(song, source.grid).is_overtone
    # A backing note that moved to a new chord lies below the melody, and all but the bass are struck when they were.
    floor, gone = source.lead.pitches.min() - _BASS_DISTANCE, old[source.backing[~kept[source.backing]]]
    is_new &= (notes["pitch"] - shift > floor) | ~np.isin(notes["part"], gone["part"])
    moved = Counter(gone[gone["pitch"] > floor][["part", "start"]].tolist())
    for note, stroke in zip(np.flatnonzero(is_new), notes[is_new][["part", "start"]].tolist(), strict=True):
        moved[stroke] -= 1
        is_new[note] = moved[stroke] < 0
    _, is_kept_tune = same_notes(replace(source.song, notes=old[tune]), song, shift)
    return top_line(timed_notes(song, source.grid, np.flatnonzero(is_kept_tune | is_new)))["index"]
