"""Notes that must not share a key: on one channel, the release of one would silence the other."""

import numpy as np

from upmt_hf.formats.song import Song


def overlaps(song: Song, notes: np.ndarray) -> np.ndarray:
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
    pairs = pairs[np.not_equal(*song.notes["pitch"][pairs.T])]
    pairs = np.concatenate([pairs[wanted[pairs[:, 0]]], pairs[wanted[pairs[:, 1]], ::-1]])
    return pairs[np.lexsort(pairs.T[::-1])]


def resolve(song: Song, pitches: np.ndarray) -> np.ndarray:
    """Move changed notes, by an octave if possible, until none newly shares a key with another.

    Args:
        song: The song.
        pitches: A pitch for each of `song.notes`.
    """
    before, pitches = song.notes["pitch"], np.array(pitches)
    notes, others = overlaps(song, np.flatnonzero(pitches != before)).T
    for note in np.unique(notes[pitches[notes] == pitches[others]])[::-1]:
        taken = set(pitches[others[np.searchsorted(notes, note) : np.searchsorted(notes, note + 1)]].tolist())
        free = [pitch for pitch in _alternatives(int(pitches[note]), int(before[note])) if pitch not in taken]
        if free:
            pitches[note] = free[0]
        else:  # all 128 keys are down, and only the channel as it was is sure to fit
            pitches = np.where(song.outlets == song.outlets[note], before, pitches)
    return pitches


def _alternatives(pitch: int, before: int) -> list[int]:
    """Every key, best first."""
    octave = 12 if before > pitch else -12
    nearest = sorted(range(128), key=lambda key: abs(key - pitch))
    return [key for key in (pitch, pitch + octave, pitch - octave, before, *nearest) if 0 <= key < 128]
