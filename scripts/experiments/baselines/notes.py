"""All the pitched notes of a song, on a grid of thirty-second notes."""

import numpy as np

from upmt_hf.music.analysis import Analysis
from upmt_hf.theory.metre import STEPS

UNITS = 8  # in a quarter note
# `start`, `length` and `position` in its bar are in units. `chord` is the code of the chord at its start.
NOTE = np.dtype(
    [(name, np.int32) for name in ("start", "length", "pitch", "velocity", "is_melody", "bar", "position", "chord")]
)


def notes_of(song: Analysis) -> np.ndarray:
    """A `NOTE` array in order of start. Its melody notes are those of the Lead, in the same order."""
    lead = song.lead
    others = np.setdiff1d(np.flatnonzero(song.song.pitched), song.melody.notes)
    chosen = np.append(song.melody.notes, others)
    starts, ends, pitches = song.timed(chosen)
    starts[: len(lead)] = lead.onsets / STEPS

    notes = np.zeros(len(chosen), NOTE)
    notes["start"] = np.rint(starts * UNITS).clip(min=0)
    notes["length"] = np.rint((ends - starts) * UNITS).clip(min=1)
    notes["pitch"], notes["velocity"] = pitches, song.song.notes["velocity"][chosen]
    notes["is_melody"][: len(lead)] = 1
    steps = notes["start"] * STEPS // UNITS
    notes["bar"], notes["chord"] = lead.bars.index(steps), lead.harmony.at(steps)
    notes["position"] = (notes["start"] - lead.bars.starts[notes["bar"]] * UNITS // STEPS).clip(min=0)
    return notes[np.argsort(notes["start"], kind="stable")]
