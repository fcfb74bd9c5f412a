"""How much each part sounds like the melody, from its notes alone, four quarter notes at a time."""

import numpy as np

from upmt_hf.music.melody.voice import best_of_groups, onset_groups
from upmt_hf.music.network import Graph

STRETCH = 4  # quarter notes
_EARLY = 0.125  # quarter notes
_SLOTS = 4  # moments in a quarter note at which the parts are compared


def stretch_of(notes: np.ndarray) -> np.ndarray:
    """The stretch of each note. One that is a little early counts as on time."""
    return ((notes["start"] + _EARLY) // STRETCH).astype(int)


def part_graph(parts: list[np.ndarray]) -> tuple[Graph, np.ndarray]:
    """Describe every stretch in which a part plays.

    Args:
        parts: Each part's `TIMED` notes.

    Returns:
        The graph, whose groups are the stretches, and the part of each item.
    """
    onsets = [onset_groups(notes) for notes in parts]
    lines = [notes[best_of_groups(groups, notes["pitch"])] for notes, groups in zip(parts, onsets, strict=True)]
    local, overall, places = [], [], []
    for line, groups, standing in zip(lines, onsets, _standings(lines), strict=True):
        described = np.array([*_manner(line, np.bincount(groups)), *standing], np.float32).T
        place, first, count = np.unique(stretch_of(line), return_index=True, return_counts=True)
        local.append(np.column_stack([np.add.reduceat(described, first) / count[:, None], np.log(count)]))
        overall.append(np.append(local[-1].mean(axis=0), _variety(line)))
        places.append(place)

    sizes = np.array([len(place) for place in places])
    owners, groups = np.repeat(np.arange(len(parts)), sizes), np.concatenate(places)
    here, whole = np.concatenate(local), np.array(overall)
    playing = np.bincount(groups)
    totals = np.array([np.bincount(groups, column) for column in here.T]).T
    rivals = (totals[groups] - here) / np.maximum(playing[groups] - 1, 1)[:, None]
    rivals = (here - rivals) * (playing[groups] > 1)[:, None]
    presence = (sizes / np.count_nonzero(playing))[owners]
    features = np.column_stack([here, rivals, whole[owners], presence, 1 / playing[groups]])

    last = np.cumsum(sizes)[owners, None] - 1
    own = np.arange(len(owners))[:, None]
    links = [np.clip(own + np.array([-step, step]), last + 1 - sizes[owners, None], last) for step in (1, 2, 4)]
    return Graph(features, np.array(links), groups), owners


def _manner(line: np.ndarray, chord_sizes: np.ndarray) -> list[np.ndarray]:
    """How a part's top line moves, note by note."""
    pitch, length = line["pitch"], np.clip(line["end"] - line["start"], 0.05, 8)
    gap = np.clip(np.diff(line["start"], append=line["end"][-1]), 0.1, 8)
    move = np.diff(pitch, prepend=pitch[0])
    size = np.digitize(np.abs(move), [1, 3, 5, 8, 13])
    columns = [(pitch - 66) / 12, pitch < 48, np.log(chord_sizes), chord_sizes == 1]
    columns += [size == kind for kind in range(6)]
    columns += [np.log(gap), np.log(length), np.minimum(length / gap, 2), gap - length > 0.9, gap < 0.3, gap > 1.9]
    columns += [np.abs(np.log(gap / np.roll(gap, 1))) < 0.2, move * np.roll(move, 1) > 0, pitch == np.roll(pitch, 2)]
    columns += [np.cos(2 * np.pi * line["start"]), np.cos(np.pi * line["start"])]

    # Accompaniment goes round a short figure, in pitch or at least in shape and rhythm.
    earlier = (np.arange(len(line)) - np.arange(1, 17)[:, None]) % len(line)
    in_rhythm = np.abs(gap[earlier] - gap) < 0.1
    for same in (pitch[earlier] == pitch, np.sign(move)[earlier] == np.sign(move), True):
        agreed = np.cumsum(np.pad(same & in_rhythm, ((0, 0), (6, 6)), mode="edge"), axis=1)
        columns.append((agreed[:, 12:] - agreed[:, :-12]).max(axis=0) / 12)
    return columns


def _standings(lines: list[np.ndarray]) -> list[list[np.ndarray]]:
    """Where each note of each line stands among what the other lines play at that moment."""
    slots = [np.rint(line["start"] * _SLOTS).astype(int) for line in lines]
    moments = np.unique(np.concatenate(slots))
    sounding, struck = np.zeros((2, len(lines), len(moments)), np.int16)
    for row, (line, slot) in enumerate(zip(lines, slots, strict=True)):
        latest = np.searchsorted(slot, moments, side="right") - 1
        rings = (latest >= 0) & (moments < (line["end"][latest] + 0.25) * _SLOTS)
        sounding[row], struck[row] = rings * line["pitch"][latest], slot[latest] == moments
    loudness = np.mean([line["velocity"].mean() for line in lines])

    standings = []
    for row, (line, slot) in enumerate(zip(lines, slots, strict=True)):
        others = np.ix_(np.arange(len(lines)) != row, np.searchsorted(moments, slot))
        heard, pitch = sounding[others], line["pitch"]
        count = np.maximum(np.count_nonzero(heard, axis=0), 1)
        above, below = (heard > pitch).sum(axis=0), ((heard > 0) & (heard < pitch)).sum(axis=0)
        height = np.where(heard.any(axis=0), np.tanh((pitch - heard.max(axis=0, initial=0)) / 12), 0)
        along = struck[others].sum(axis=0) / count
        standings.append([above == 0, below == 0, above / count, height, along, (line["velocity"] - loudness) / 30])
    return standings


def _variety(line: np.ndarray) -> list[float]:
    """The spread and entropy of a line's pitches, and how many different three-note turns it makes."""
    pitch = line["pitch"]
    shares = np.unique(pitch, return_counts=True)[1] / len(pitch)
    moves = np.diff(pitch)
    turns = len(np.unique(moves[1:] * 256 + moves[:-1]))
    return [pitch.std() / 6, float(-shares @ np.log(shares)), np.log1p(turns) / np.log1p(len(pitch))]
