"""Putting a new melody into the file that the old one came from."""

from dataclasses import replace

import numpy as np

from upmt_hf.formats.midi.collisions import resolve
from upmt_hf.formats.midi.edit import edit
from upmt_hf.formats.song import NEVER, Song, SongSource, read_song
from upmt_hf.music.analysis import Analysis, analyse, with_melody
from upmt_hf.music.lead import STEPS, Lead
from upmt_hf.music.melody.doubling import follow
from upmt_hf.theory.keys import playable


def rewrite(source: Analysis, lead: Lead, shift: int = 0) -> Analysis:
    """The song with a new melody, then moved as a whole by `shift` semitones. `.song.file.raw` is the file.

    A note that keeps its onset and duration keeps its events, and only its key changes.
    """
    song, old = source.song, source.lead
    pitches = follow(source, lead.pitches[lead.sounding_at(old.onsets)])
    pitches = resolve(song, np.where(song.pitched, playable(pitches + shift), pitches))
    origins = old.sounding_at(lead.onsets)
    melody = song.notes[source.melody.notes[origins]]
    melody["pitch"] = pitches[source.melody.notes[origins]]
    removed = added = None
    if not (np.array_equal(lead.onsets, old.onsets) and np.array_equal(lead.durations, old.durations)):
        retimed = _retime(source, lead, origins, melody)
        melody["pitch"][retimed] = playable(lead.pitches[retimed] + shift)
        gone = np.setdiff1d(np.arange(len(old)), origins[~retimed])
        doubled, doublings = _doublings(source, gone, origins[retimed], melody[retimed])
        removed = np.append(source.melody.notes[gone], doubled)
        added = np.append(melody[retimed], doublings)
        _make_room(song, pitches, removed, added)
        melody[retimed] = added[: retimed.sum()]
    output = replace(read_song(edit(song, pitches, removed=removed, added=added, key_shift=shift)), name=song.name)
    keys = _identities(output, output.notes)
    order = np.argsort(keys)
    return with_melody(source, output, order[np.searchsorted(keys[order], _identities(song, melody))])


def recognise(source: Analysis, output: SongSource) -> Analysis:
    """An earlier output of `source`. Its melody is the same events or, if the rhythm changed, in the same part."""
    song = read_song(output)
    before, after = (np.lexsort((each.notes["on"], each.notes["part"])) for each in (source.song, song))
    if not np.array_equal(source.song.notes[["part", "start"]][before], song.notes[["part", "start"]][after]):
        return analyse(song, track=source.melody.part + 1 if source.song.parts == song.parts else None)
    return with_melody(source, song, after[np.argsort(before)[source.melody.notes]])


def _identities(song: Song, notes: np.ndarray) -> np.ndarray:
    """A number for each note that is the same once the file is read again."""
    channels = np.array([16 * part.track + part.channel for part in song.parts])
    return (notes["start"] * 16 * len(song.file.tracks) + channels[notes["part"]]) * 128 + notes["pitch"]


def _retime(source: Analysis, lead: Lead, origins: np.ndarray, melody: np.ndarray) -> np.ndarray:
    """Give `melody` the new notes' ticks, keeping the player's own where an onset stays. Returns which changed."""
    old, grid = source.lead, source.grid
    moved = lead.onsets != old.onsets[origins]
    resized = moved | (lead.durations != old.durations[origins])
    order = np.arange(len(lead))
    starts = np.where(moved, grid.ticks(lead.onsets / STEPS), melody["start"])
    starts = np.maximum.accumulate(starts - order) + order
    ends = np.where(resized, grid.ticks(grid.quarters(starts) + lead.durations / STEPS), melody["end"])
    ends = np.where(lead.durations == lead.gaps, np.where(resized, np.roll(starts, -1), ends), ends)
    ends[-1] = source.song.notes["end"][source.melody.notes[-1]]
    ends = np.maximum(np.minimum(ends, np.append(starts[1:], ends[-1])), starts + 1)
    changed = moved | (starts != melody["start"]) | (ends != melody["end"])
    melody["start"], melody["end"] = starts, ends
    return changed


def _doublings(
    source: Analysis, gone: np.ndarray, origins: np.ndarray, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The doublings within the melody's part of notes that are `gone`, and like ones for the `new` notes."""
    followers = source.followers
    notes = source.song.notes[followers.notes]
    intervals = notes["pitch"] - source.lead.pitches[followers.leaders]
    own_part = notes["part"] == source.song.notes["part"][source.melody.notes[followers.leaders]]
    chosen = np.flatnonzero((intervals % 12 == 0) & np.isin(followers.leaders, gone) & own_part)
    first, last = (np.searchsorted(origins, followers.leaders[chosen], side) for side in ("left", "right"))
    pairs = [(own, note) for own, *span in zip(chosen, first, last, strict=True) for note in range(*span)]
    own, leaders = np.array(pairs, int).reshape(-1, 2).T
    copies = notes[own]
    copies["start"], copies["end"] = new["start"][leaders], new["end"][leaders]
    copies["pitch"] = playable(new["pitch"][leaders] + intervals[own])
    return followers.notes[chosen], copies[intervals[own] != 0]


def _make_room(song: Song, pitches: np.ndarray, removed: np.ndarray, added: np.ndarray) -> None:
    """Keep `added` notes off keys that their channel holds: end one early, or else move it to a free key."""
    outlets = np.zeros(len(song.parts), int)
    outlets[song.notes["part"]] = song.outlets
    others = np.setdiff1d(np.flatnonzero(np.isin(song.outlets, outlets[added["part"]])), removed)
    starts, ends = song.notes["start"][others], np.where(song.notes["off"] < 0, NEVER, song.notes["end"])[others]
    reach = np.maximum.accumulate(ends)
    for note in added:
        near = np.arange(np.searchsorted(reach, note["start"], "right"), np.searchsorted(starts, note["end"]))
        near = near[(ends[near] > note["start"]) & (song.outlets[others[near]] == outlets[note["part"]])]
        held = pitches[others[near]]
        if len(rivals := near[held == note["pitch"]]) and starts[rivals[0]] > note["start"]:
            note["end"] = starts[rivals[0]]
        elif len(rivals):
            keys = playable(note["pitch"] + np.array([12, -12, 24, -24]))
            note["pitch"] = keys[np.isin(keys, held).argmin()]
