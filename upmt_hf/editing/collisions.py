"""Keeping notes that get new pitches off each other's keys: on one channel, one release would silence both."""

from collections.abc import Iterator

import numpy as np

from upmt_hf.formats.song import Song
from upmt_hf.theory.indexing import members
from upmt_hf.theory.keys import playable


def held_together(song: Song, notes: np.ndarray) -> np.ndarray:
    """Pairs of notes that hold different keys at once on one channel.

    Order within a tick counts, and so do other tracks on the same port and channel.

    Args:
        song: The song.
        notes: Indices into `song.notes`.

    Returns:
        Sorted rows (a, b) of indices into `song.notes`, with a among `notes`. If b is too, (b, a) is also a row.
    """
    wanted = np.zeros(len(song.notes), bool)
    wanted[np.asarray(notes, int)] = True
    order, counts = song.struck_during(np.flatnonzero(np.isin(song.outlets, song.outlets[wanted])))
    earlier, ranks = members(counts)
    pairs = order[np.column_stack([earlier, earlier + 1 + ranks])]
    pairs = pairs[np.not_equal(*song.notes["key"][pairs.T])]
    pairs = np.concatenate([pairs[wanted[pairs[:, 0]]], pairs[wanted[pairs[:, 1]], ::-1]])
    return pairs[np.lexsort(pairs.T[::-1])]


def resolve(song: Song, pitches: np.ndarray, owners: np.ndarray | None = None) -> np.ndarray:
    """Move changed notes, by an octave if possible, until none newly shares a key with another.

    Args:
        song: The song.
        pitches: A sounding pitch for each of `song.notes`.
        owners: For each, the note that it embellishes, or else itself. An ornament gives way first, and by a step.
    """
    bends = song.notes["pitch"] - song.notes["key"]
    keys = playable(pitches - bends)
    if owners is not None:
        _step_aside(song, keys, owners)
    return _free_keys(song, keys) + bends


def _step_aside(song: Song, keys: np.ndarray, owners: np.ndarray) -> None:
    """Give each ornament whose key is taken another that is as near its note, on the same side if possible."""
    distances = keys - keys[owners]
    ornaments = np.flatnonzero((distances != 0) & (np.abs(distances) < 12))
    for note, others in _collisions(song, keys, ornaments):
        key, side = int(keys[note]), int(np.sign(distances[note]))
        taken = {int(keys[owners[note]]), *keys[others].tolist()}
        nearby = (key, key - side, key + side, key - 2 * int(distances[note]))
        keys[note] = next((other for other in nearby if other not in taken and 0 <= other < 128), key)


def _collisions(song: Song, keys: np.ndarray, notes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each of the notes that now shares its key, from the last, and all the notes that are held with it."""
    notes, others = held_together(song, notes).T
    for note in np.unique(notes[keys[notes] == keys[others]])[::-1].tolist():
        yield note, others[slice(*np.searchsorted(notes, [note, note + 1]))]


def _free_keys(song: Song, keys: np.ndarray) -> np.ndarray:
    before = song.notes["key"]
    for note, others in _collisions(song, keys, np.flatnonzero(keys != before)):
        taken = set(keys[others].tolist())
        free = [key for key in _alternatives(int(keys[note]), int(before[note])) if key not in taken]
        if free:
            keys[note] = free[0]
        else:  # all 128 keys are down, and only the channel as it was is sure to fit
            keys = np.where(song.outlets == song.outlets[note], before, keys)
    return keys


def _alternatives(wanted: int, before: int) -> list[int]:
    """Every key, best first."""
    octave = 12 if before > wanted else -12
    nearest = sorted(range(128), key=lambda key: abs(key - wanted))
    return [key for key in (wanted, wanted + octave, wanted - octave, before, *nearest) if 0 <= key < 128]
