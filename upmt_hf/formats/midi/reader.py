"""From the events of a MIDI file to a Song."""

from collections import defaultdict, deque
from dataclasses import replace

import numpy as np

from upmt_hf.errors import SongError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.instruments import Instruments
from upmt_hf.formats.midi.text import track_name
from upmt_hf.formats.song import MAX_NOTES, NOTE, STRAY, Origin, Part, Song

MAX_PARTS = 512
MAX_OVERLAPS = 2_000_000  # pairs of notes held at once on one channel


def read_midi(data: bytes, name: str, *, origin: Origin = "midi", notices: tuple[str, ...] = ()) -> Song:
    """The song in a MIDI file's bytes.

    Raises:
        SongError: With the cause, which does not name the file.
    """
    return replace(_song(name, smf.scan(data)), origin=origin, notices=notices)


def reread(song: Song, edited: bytes) -> Song:
    """An edited copy of a song, with the same name, origin and notices."""
    return read_midi(edited, song.name, origin=song.origin, notices=song.notices)


def _song(name: str, file: smf.MidiFile) -> Song:
    found: list[tuple[int, int, list[list[int]]]] = []
    strays: list[tuple[int, ...]] = []
    count = 0
    for number, track in enumerate(file.tracks):
        for channel, rows in sorted(_pair_notes(track, strays, MAX_NOTES - count).items()):
            found.append((number, channel, rows))
            count += len(rows)
    if not found:
        raise SongError("the MIDI file has no notes")
    if len(found) > MAX_PARTS:
        raise SongError(f"the file has more than the limit of {MAX_PARTS} parts")

    instruments = Instruments(file)
    parts: list[Part] = []
    tables = []
    for number, channel, rows in found:
        track, table = file.tracks[number], np.array([(len(parts), *row) for row in rows], NOTE)
        _end_unreleased(table, file.quarter)
        outlet = 16 * track.port + channel
        program, is_drum = instruments.program(outlet, rows[0][0]), instruments.is_drum(outlet, table["start"])
        parts.append(Part(track.port, number, channel, track_name(track), program, is_drum))
        tables.append(table)
    notes = np.concatenate(tables)
    song = Song(name, file, parts, notes[np.lexsort((notes["pitch"], notes["start"]))], np.array(strays, STRAY))
    _, overlaps = song.struck_during(np.flatnonzero(np.isin(song.outlets, song.outlets[song.pitched])))
    if overlaps.sum() > MAX_OVERLAPS:
        raise SongError(f"too many notes are held at once: more than the limit of {MAX_OVERLAPS:,} overlapping pairs")
    return song


def _pair_notes(track: smf.Track, strays: list[tuple[int, ...]], most: int) -> dict[int, list[list[int]]]:
    """Each channel's [start, end, pitch, velocity, on, off]. A release ends the oldest note on its key."""
    channels = defaultdict(list)
    held: dict[tuple[int, int], deque[list[int]]] = defaultdict(deque)
    for index, (tick, status, data, end) in enumerate(track.events):
        if status >= smf.AFTERTOUCH or data[0] > 127:
            continue
        waiting = held[status & 0x0F, data[0]]
        if status >= smf.NOTE_ON and data[1]:
            if (most := most - 1) < 0:
                raise SongError(f"the file has more than the limit of {MAX_NOTES:,} notes")
            waiting.append([tick, tick, data[0], min(data[1], 127), index, -1])
            channels[status & 0x0F].append(waiting[-1])
        elif waiting:
            note = waiting.popleft()
            note[1], note[5] = tick, index
        else:
            strays.append((16 * track.port + (status & 0x0F), tick, data[0], end - 2))
    return channels


def _end_unreleased(part: np.ndarray, quarter: int) -> None:
    """Let a note that is never released last to its part's next chord, at most four quarter notes."""
    unreleased = part["off"] < 0
    starts = part["start"][unreleased]
    following = np.searchsorted(part["start"], starts + quarter / 8)
    ends = np.append(part["start"], part["start"][-1] + 2 * quarter)[following]
    part["end"][unreleased] = np.minimum(ends, starts + 4 * quarter)
