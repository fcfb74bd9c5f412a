"""From the events of a MIDI file to a Song."""

from dataclasses import replace

import numpy as np

from upmt_hf.errors import SongError
from upmt_hf.formats.midi import smf
from upmt_hf.formats.midi.channels import Channels, semitones_bent
from upmt_hf.formats.midi.parts import find_parts
from upmt_hf.formats.midi.unpitched import find_keyswitches
from upmt_hf.formats.song import MAX_NOTES, NOTE, Origin, Part, Song, strand_of

MAX_HELD_PAIRS = 2_000_000  # pairs of notes held at once on one channel

_LONGEST_UNRELEASED, _LAST_UNRELEASED, _SAME_CHORD = 4, 2, 1 / 8  # quarter notes


def read_midi(data: bytes, name: str, *, origin: Origin = "midi", notices: tuple[str, ...] = ()) -> Song:
    """The song in a MIDI file's bytes.

    Raises:
        SongError: With the cause, which does not name the file.
    """
    file, channels, notes, strays = _played(data)
    parts, notes["part"] = find_parts(file, channels, notes)
    notes["is_switch"] = find_keyswitches(parts, notes, file.quarter)
    song = Song(name, file, channels, parts, _as_sounded(notes, parts, channels), strays, origin, notices)
    if _held_pairs(song) > MAX_HELD_PAIRS:
        raise SongError(f"too many notes are held at once: more than the limit of {MAX_HELD_PAIRS:,} overlapping pairs")
    return song


def reread(song: Song, edited: bytes) -> Song:
    """What `edit` made of a song. Its parts, drums and keyswitches are the song's, and are not guessed again."""
    file, channels, notes, strays = _played(edited)
    span = max(song.notes["start"][-1], notes["start"][-1]) + 1
    numbers = np.unique(np.append(strand_of(song.notes), strand_of(notes)), return_inverse=True)[1]
    before, after = np.split(numbers, [len(song.notes)])
    # A note belongs where the latest note of its track and channel did, or else the first.
    order = np.argsort(before, kind="stable")
    latest = np.searchsorted((before * span + song.notes["start"])[order], after * span + notes["start"], "right") - 1
    notes["part"] = song.notes["part"][order[np.maximum(latest, np.searchsorted(before[order], after))]]
    switches = song.notes[~song.audible]
    notes["is_switch"] = np.isin(notes["part"] << 7 | notes["key"], switches["part"] << 7 | switches["key"])
    return replace(song, file=file, channels=channels, notes=_as_sounded(notes, song.parts, channels), strays=strays)


def _held_pairs(song: Song) -> int:
    """How many pairs of notes are held at once on pitched channels, or 0 if there are too few notes to matter."""
    if np.square(np.bincount(song.outlets)).sum() <= 2 * MAX_HELD_PAIRS:
        return 0
    return int(song.struck_during(np.flatnonzero(np.isin(song.outlets, song.outlets[song.pitched])))[1].sum())


def _played(data: bytes) -> tuple[smf.MidiFile, Channels, np.ndarray, np.ndarray]:
    """A file, its channels, its notes in the order of their presses, and the releases that end none."""
    file = smf.scan(data)
    if not file.tracks:
        raise SongError("the MIDI file has no notes")
    channels = Channels(file)
    messages = channels.messages
    keyed = np.flatnonzero((messages["kind"] <= smf.NOTE_ON) & (messages["first"] < 128))
    is_press = (messages["kind"][keyed] == smf.NOTE_ON) & (messages["second"][keyed] > 0)
    if not is_press.any():
        raise SongError("the MIDI file has no notes")
    if is_press.sum() > MAX_NOTES:
        raise SongError(f"the file has more than the limit of {MAX_NOTES:,} notes")

    keys = messages["outlet"][keyed] << 7 | messages["first"][keyed]
    endings = _endings(_queues(keys, messages["track"][keyed], is_press), is_press)
    presses, ended = messages.take(keyed[is_press]), endings >= 0
    notes = np.zeros(len(presses), NOTE)
    notes["start"], notes["key"], notes["on"] = presses["tick"], presses["first"], presses["offset"]
    notes["track"], notes["outlet"] = presses["track"], presses["outlet"]
    notes["velocity"] = np.minimum(presses["second"], 127)
    notes["end"] = messages["tick"][keyed[endings]]
    notes["off"] = np.where(ended, messages["offset"][keyed[endings]], -1)
    _end_unreleased(notes, file.quarter)
    is_stray = ~is_press
    is_stray[endings[ended]] = False
    return file, channels, notes, messages[keyed[is_stray]]


def _queues(keys: np.ndarray, tracks: np.ndarray, is_press: np.ndarray) -> np.ndarray:
    """For each press and release, a number that those share which may pair off.

    A track releases its own notes. But where one presses a channel's key more often than it releases it, and another
    less often, their events are heard together.
    """
    own, queues = np.unique(keys * smf.MAX_CHUNKS + tracks, return_inverse=True)
    surplus, keys = np.bincount(queues, np.where(is_press, 1, -1)), own // smf.MAX_CHUNKS
    shared = (surplus != 0) & np.isin(keys, np.intersect1d(keys[surplus > 0], keys[surplus < 0]))
    return np.where(shared, len(own) + np.searchsorted(keys, keys), np.arange(len(own)))[queues]


def _endings(queues: np.ndarray, is_press: np.ndarray) -> np.ndarray:
    """For each press, the position of its release, or -1. A release ends the oldest note of its queue."""
    order = np.argsort(queues, kind="stable")
    queues, pressed = queues[order], is_press[order]
    firsts = np.searchsorted(queues, queues)

    def so_far(counted: np.ndarray) -> np.ndarray:
        total = np.cumsum(counted)
        return total - (total - counted)[firsts]

    # A release ends nothing if it takes its queue's balance below zero and below any balance before.
    floor = -queues * (len(queues) + 1)  # far enough apart that one running minimum serves all queues
    balance = so_far(np.where(pressed, 1, -1)) + floor
    lowest_before = np.minimum(np.append(0, np.minimum.accumulate(balance)[:-1]), floor)
    ends_note = ~pressed & (balance >= lowest_before)
    presses_before = (np.cumsum(pressed) - pressed)[firsts]
    endings = np.full(len(order), -1)
    endings[order[pressed][(presses_before + so_far(ends_note) - 1)[ends_note]]] = order[ends_note]
    return endings[is_press]


def _end_unreleased(notes: np.ndarray, quarter: int) -> None:
    """Let a note that is never released last to the next chord of its track and channel, within limits."""
    unreleased = notes[notes["off"] < 0]
    for track, outlet in set(unreleased[["track", "outlet"]].tolist()):
        own = np.flatnonzero((notes["track"] == track) & (notes["outlet"] == outlet))
        starts = notes["start"][own]
        following = np.searchsorted(starts, starts + _SAME_CHORD * quarter)
        ends = np.append(starts, starts[-1] + _LAST_UNRELEASED * quarter)[following]
        guesses = np.minimum(ends, starts + _LONGEST_UNRELEASED * quarter)
        notes["end"][own] = np.where(notes["off"][own] < 0, guesses, notes["end"][own])


def _as_sounded(notes: np.ndarray, parts: list[Part], channels: Channels) -> np.ndarray:
    """The notes at the pitches that bends and tunings give them, in order of start, pitch and part."""
    notes["pitch"] = notes["key"]
    pitched = ~np.array([part.is_drum for part in parts])[notes["part"]] & (notes["is_switch"] == 0)
    for outlet in filter(channels.is_bent, np.unique(notes["outlet"][pitched]).tolist()):
        own = np.flatnonzero(pitched & (notes["outlet"] == outlet))
        notes["pitch"][own] += semitones_bent(channels.bend(outlet), notes["start"][own], notes["end"][own])
    notes["pitch"] = notes["pitch"].clip(0, 127)
    return notes.take(np.lexsort((notes["part"], notes["pitch"], notes["start"])))
