"""From samples to a Song."""

from collections.abc import Callable

import numpy as np
from swift_f0 import SwiftF0, segment_notes

from upmt_hf.errors import SongError
from upmt_hf.formats.midi.reader import read_midi
from upmt_hf.formats.recording.arrangement import arrange
from upmt_hf.formats.recording.rhythm import free_beat
from upmt_hf.formats.recording.spectrum import RATE
from upmt_hf.formats.recording.tuning import meant
from upmt_hf.formats.song import Song


def transcribe(sound: np.ndarray, name: str, progress: Callable[[float], None]) -> Song:
    """The song in (2, samples) of sound."""
    progress(0.1)
    found = segment_notes(SwiftF0(spin=False).detect(sound[0], RATE))
    if len(found) < 5:
        raise SongError("no tune was heard in the recording")
    starts, ends, hertz = np.array([(note.start, note.end, note.pitch_hz) for note in found]).T
    beat = free_beat(starts, ends)
    last = beat.quarters[-1] + 1
    spans = np.interp([starts, ends], [*starts, ends[-1]], [*beat.quarters, last])
    notes = np.column_stack([*spans, meant(69 + 12 * np.log2(hertz / 440), 0.08)])
    progress(1.0)
    return read_midi(arrange(notes, [], beat), name, origin="recording")
