"""Playing a song faster or slower. Only its tempo events change, so every note keeps its tick."""

import math
import re
import struct
from dataclasses import dataclass, replace

import numpy as np

from upmt_hf.errors import OptionError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.reader import reread
from upmt_hf.formats.midi.splice import Splice
from upmt_hf.formats.song import Song
from upmt_hf.music.analysis import Analysis
from upmt_hf.theory.metre import STEPS

BEATS_A_MINUTE = (20, 300)  # the least and the most that may be asked for
PERCENT = (25, 400)

_TEMPO_BYTES = 3
_DIVISION_OFFSET = 12  # in a file's header


@dataclass(frozen=True)
class Tempo:
    """A tempo that was asked for: quarter notes a minute or, if it is `relative`, a percentage of the song's own."""

    value: float
    relative: bool = False


def parse_tempo(tempo: str | float) -> Tempo:
    """Read 72, "72" or "80%"."""
    found = re.fullmatch(r"\s*([0-9]{1,4}(?:\.[0-9]*)?)\s*(%|bpm)?\s*", str(tempo), re.IGNORECASE)
    if found:
        relative = found[2] == "%"
        least, most = PERCENT if relative else BEATS_A_MINUTE
        if least <= float(found[1]) <= most:
            return Tempo(float(found[1]), relative)
    allowed = "{} to {} beats a minute, or {}% to {}% of the song's own".format(*BEATS_A_MINUTE, *PERCENT)
    raise OptionError(f"tempo must be {allowed}, like 72 or 80%, not {tempo!r}")


def main_tempo(song: Analysis) -> float:
    """The quarter notes a minute at which most of the melody goes, by the beat that is heard."""
    return 60 / float(np.median(_seconds_a_quarter(song)))


def at_tempo(song: Analysis, tempo: Tempo) -> Analysis:
    """The song at another main tempo. Its changes of tempo keep their proportions."""
    speed = tempo.value / (100 if tempo.relative else main_tempo(song))
    return _retimed(song, speed)


def no_faster_than(song: Analysis, beats_a_minute: float) -> Analysis:
    """The song slowed to a main tempo, if it is faster, and with every faster stretch held to that too."""
    quarters = _quarters(song)
    # A tempo event counts the file's own quarter notes, which in free playing are not those that are heard.
    heard_quarter = np.median(np.diff(song.grid.ticks(quarters))) / song.song.file.quarter
    shortest = math.ceil(60e6 / beats_a_minute / heard_quarter)
    return _retimed(song, min(beats_a_minute / main_tempo(song), 1), shortest)


def _quarters(song: Analysis) -> np.ndarray:
    """The quarter notes that the melody spans."""
    return np.arange(song.lead.onsets[0] // STEPS, song.lead.onsets[-1] // STEPS + 2)


def _seconds_a_quarter(song: Analysis) -> np.ndarray:
    return np.maximum(np.diff(song.song.seconds(song.grid.ticks(_quarters(song)))), 1e-3)


def _retimed(song: Analysis, speed: float, shortest: int = 1) -> Analysis:
    """The song `speed` times as fast, but with no quarter note of the file shorter than so many microseconds."""
    retimed = replace(song, song=reread(song.song, _with_tempos(song.song, speed, shortest)))
    speeds = _seconds_a_quarter(song) / _seconds_a_quarter(retimed)
    tempos = song.lead.tempos * speeds[song.lead.onsets // STEPS - _quarters(song)[0]]
    return replace(retimed, lead=replace(song.lead, tempos=np.maximum(np.rint(tempos), 1).astype(int)))


def _with_tempos(song: Song, speed: float, shortest: int) -> bytes:
    file, splice = song.file, Splice(song.file)
    ticks, lengths = song.tempos.T
    if file.division < 0:  # SMPTE time has no tempo to change, so the same ticks become parts of a quarter note
        lengths = np.full(len(ticks), 1e6 * file.quarter / file.ticks_a_second)
        _overwrite(splice, file.header + _DIVISION_OFFSET, struct.pack(">H", file.quarter))
    lengths = np.clip(np.rint(lengths / speed), shortest, 256**_TEMPO_BYTES - 1).astype(int)
    payloads = [length.to_bytes(_TEMPO_BYTES) for length in lengths.tolist()]

    events = [event for event in file.metas(smf.TEMPO) if len(event.payload) >= _TEMPO_BYTES]
    places = np.searchsorted(ticks, [event.tick for event in events], side="right") - 1
    for event, place in zip(events, places, strict=True):
        _overwrite(splice, event.end - len(event.payload), payloads[place])
    if not events or events[0].tick > 0:
        conductor = next(number for number, track in enumerate(file.tracks) if track.size)
        splice.add(conductor, [(0, smf.meta(smf.TEMPO, payloads[0]))])
    return splice.result()


def _overwrite(splice: Splice, offset: int, data: bytes) -> None:
    splice.patch(offset + np.arange(len(data)), np.frombuffer(data, np.uint8))
