"""Notes that must not share a key: on one channel, the release of one would silence the other."""

import numpy as np

from upmt_hf.formats.song import Song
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
    earlier = np.repeat(np.arange(len(order)), counts)
    later = earlier + 1 + np.arange(len(earlier)) - (np.cumsum(counts) - counts)[earlier]
    pairs = order[np.column_stack([earlier, later])]
    pairs = pairs[np.not_equal(*song.notes["key"][pairs.T])]
    pairs = np.concatenate([pairs[wanted[pairs[:, 0]]], pairs[wanted[pairs[:, 1]], ::-1]])
    return pairs[np.lexsort(pairs.T[::-1])]


def resolve(song: Song, pitches: np.ndarray) -> np.ndarray:
    """Move changed notes, by an octave if possible, until none newly shares a key with another.

    Args:
        song: The song.
        pitches: A sounding pitch for each of `song.notes`.
    """
    bends = song.notes["pitch"] - song.notes["key"]
    return _free_keys(song, playable(pitches - bends)) + bends


def _free_keys(song: Song, keys: np.ndarray) -> np.ndarray:
    before = song.notes["key"]
    notes, others = held_together(song, np.flatnonzero(keys != before)).T
    for note in np.unique(notes[keys[notes] == keys[others]])[::-1]:
        taken = set(keys[others[np.searchsorted(notes, note) : np.searchsorted(notes, note + 1)]].tolist())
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
