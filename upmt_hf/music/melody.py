"""Which notes of a song are its melody."""

from dataclasses import dataclass

import numpy as np

from upmt_hf.errors import SongError
from upmt_hf.music.beats import Grid
from upmt_hf.music.song import Song

MIN_NOTES = 12
SAME_ONSET = 1 / 12  # quarter notes


@dataclass(frozen=True, eq=False)
class Melody:
    """The melody and how it was chosen.

    Attributes:
        notes: Indices into `Song.notes`, one an onset, in time order.
        part: Index of the part that carries most of it.
        reason: Why that part, in a few words.
        runner_up: The next likeliest part, if any.
        certain: False when the choice was close.
    """

    notes: np.ndarray
    part: int
    reason: str
    runner_up: int | None
    certain: bool


def find_melody(song: Song, grid: Grid, track: int | None = None) -> Melody:
    """Find the melody, in the part that users know as number `track` if one is given."""
    named = [i for i, part in enumerate(song.parts) if part.name.lower() == "melody" and not part.is_drum]
    if not song.pitched.any():
        raise SongError(f"{song.name}: the file has only drums")
    busiest = int(np.bincount(song.notes["part"][song.pitched]).argmax())
    part = track - 1 if track else named[0] if named else busiest
    notes = np.flatnonzero(song.notes["part"] == part)
    line: list[int] = []
    pitches, last = song.notes["pitch"].tolist(), -1.0
    for note, onset in zip(notes.tolist(), grid.quarters(song.notes["start"][notes]).tolist(), strict=True):
        if onset - last > SAME_ONSET:
            line.append(note)
            last = onset
        elif pitches[note] > pitches[line[-1]]:
            line[-1] = note
    if len(line) < MIN_NOTES:
        raise SongError(f"{song.name}: too few notes to be a tune")
    return Melody(np.array(line), part, "its name" if named else "the busiest part", None, bool(named))
