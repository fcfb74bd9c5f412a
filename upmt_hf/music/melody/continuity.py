"""A second look at the notes that may be melody: as a line, within their section, and beside their repeats."""

import numpy as np

from upmt_hf.music.melody.texture import Columns, beside, echoes
from upmt_hf.music.network import Graph

_POSSIBLE, _PROBABLE = 0.012, 0.4  # chances at the first guess
_LEAST_KEPT = 0.2  # of the notes
_SPANS = np.array([(-3, 0), (0, 3), (-12, 0), (0, 12), (-32, 32)])  # quarter notes around a note
_LAGS, _SHORTEST_LAG = 8, 7  # how many distances between repeats are tried, and the least in quarter notes
_PASSAGES = (6, 20)  # quarter notes each way over which a repeat must hold
_VELOCITY_UNIT = 12


def line_graph(notes: np.ndarray, texture: Graph, chances: np.ndarray) -> tuple[Graph, np.ndarray]:
    """The graph of the notes that a first guess leaves in the running.

    Args:
        notes: A part's `TIMED` notes.
        texture: Their `note_graph`.
        chances: The first guess at each one's chance of being melody.

    Returns:
        The graph, whose groups are onsets, and the position of each of its items among the notes.
    """
    items = np.flatnonzero(chances >= min(_POSSIBLE, np.quantile(chances, 1 - _LEAST_KEPT)))
    loudness = _loudness(notes, texture.groups)[:, items]
    notes, chances = notes.take(items), chances[items] + 1e-6
    groups = np.unique(texture.groups[items], return_inverse=True)[1]
    own = np.arange(len(items))

    in_line, steps = _line(notes, chances, groups)
    repeated, repeats = _repeats(notes, chances)
    lengths = np.log(np.clip(notes["end"] - notes["start"], 0.05, 8))
    traits = np.array([notes["pitch"] / 6, lengths, chances, loudness[0], repeated[0], repeated[1]])
    columns = [np.log(chances / np.maximum(1 - chances, 1e-3)), chances, np.bincount(groups, chances)[groups]]
    columns += [*loudness, *in_line, *repeated, *_section(notes, chances, traits)]

    adjacent = beside(own, own, 1)
    links = [adjacent, steps[0], repeats[0], steps[1], adjacent, steps[2], repeats[1], steps[3], steps[4]]
    links += [repeats[0], steps[0], adjacent]
    features = np.hstack([texture.features[items], np.array(columns, np.float32).T])
    return Graph(features, np.array(links), groups), items


def _loudness(notes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each note's velocity against the part's, its chord's and its neighbours', and how much velocities vary at all."""
    velocity = (notes["velocity"] - notes["velocity"].mean()) / _VELOCITY_UNIT
    chord = (np.bincount(groups, velocity) / np.bincount(groups))[groups]
    around = _means(notes["start"], np.ones(len(notes)), velocity[None], (-2, 2))[0]
    return np.array([velocity, velocity - chord, velocity - around, np.full(len(notes), min(velocity.std(), 1))])


def _sums(start: np.ndarray, values: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """The sums of (rows, notes) values over a span of time around each note."""
    totals = np.zeros((len(values), len(start) + 1), np.float32)
    np.cumsum(values, axis=1, out=totals[:, 1:])
    first, last = np.searchsorted(start, start + span[0]), np.searchsorted(start, start + span[1], side="right")
    return totals.take(last, axis=1) - totals.take(first, axis=1)


def _means(start: np.ndarray, weights: np.ndarray, values: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    sums = _sums(start, np.vstack([weights, weights * values]), span)
    return sums[1:] / (sums[0] + 0.1)


def _line(notes: np.ndarray, chances: np.ndarray, groups: np.ndarray) -> tuple[Columns, list[np.ndarray]]:
    """How each note joins the probable notes before and after it, and those 1, 2, 4, 8 and 16 away: (notes, 2)."""
    line = np.flatnonzero(chances >= min(_PROBABLE, chances.max()))
    before, after = (np.searchsorted(groups[line], groups, side) for side in ("left", "right"))
    steps = [line.take(np.column_stack([before - n, after + n - 1]), mode="clip") for n in (1, 2, 4, 8, 16)]
    start, end, pitch = notes["start"], notes["end"], notes["pitch"]
    previous, following = steps[0].T
    columns = [np.tanh(2 * (start - end[previous])), np.tanh(2 * (start[following] - end))]
    for other in (previous, following, *steps[1].T):
        rise = pitch[other] - pitch
        columns += [np.tanh(rise / 6), np.abs(rise) <= 2, np.log(np.abs(start[other] - start) + 0.1)]
    return columns, steps


def _section(notes: np.ndarray, chances: np.ndarray, traits: np.ndarray) -> Columns:
    """How a note and the passages around it differ from the song's melody as a whole, and where in the song it is."""
    start = notes["start"]
    unusual = traits - np.average(traits, axis=1, weights=chances)[:, None]
    columns = [*unusual]
    for span in _SPANS:
        columns += list(_means(start, chances, unusual, span))
        columns.append(np.sqrt(np.maximum(_sums(start, chances[None], span)[0], 0) / np.ptp(span)))
    for period in (128, 12):  # how much of the melody has this pitch, and this pitch class
        columns.append(np.sqrt(np.bincount(notes["pitch"] % period, chances)[notes["pitch"] % period] / chances.sum()))
    columns += [np.exp(-distance / reach) for distance in (start - start[0], start[-1] - start) for reach in (12, 40)]
    return [*columns, np.full(len(start), np.log(np.ptp(start) + 1) / 2)]


def _repeats(notes: np.ndarray, chances: np.ndarray) -> tuple[Columns, list[np.ndarray]]:
    """What each note's passage does where it comes again, and the same note in its four closest repeats."""
    lags = _repeat_lags(notes[chances >= min(_PROBABLE, chances.max())])
    others = echoes(notes, np.append(lags, -lags))
    is_there = others >= 0
    near, far = (_means(notes["start"], chances, is_there, (-reach, reach)) for reach in _PASSAGES)
    columns = [far.max(axis=0), np.log1p((far**3).sum(axis=0)), near.max(axis=0), np.log1p((near**3).sum(axis=0))]
    heard = is_there * chances[others]
    for likeness in (near**4, far**4):
        total = likeness.sum(axis=0) + 0.05
        columns += [(likeness * values).sum(axis=0) / total for values in (is_there, heard)]
    best = np.argsort(-(near + far) * is_there, axis=0, kind="stable")[:4]
    closest = np.take_along_axis(np.where(is_there, others, np.arange(len(notes))), best, axis=0)
    return columns, [closest[:2].T, closest[2:].T]


def _repeat_lags(line: np.ndarray) -> np.ndarray:
    """The distances, in quarter notes, at which most of a line's three-note patterns come again."""
    patterns = (line["pitch"] * 128 + np.roll(line["pitch"], 1)) * 128 + np.roll(line["pitch"], 2)
    order = np.argsort(patterns, kind="stable")
    patterns, start = patterns[order], line["start"][order]
    lags = np.concatenate([(start[k:] - start[:-k])[patterns[k:] == patterns[:-k]] for k in range(1, 9)])
    lags = np.rint(lags[(lags > _SHORTEST_LAG) & (np.abs(lags - np.rint(lags)) < 0.1)])
    values, votes = np.unique(np.append(lags, 8 * np.arange(1, _LAGS + 1)), return_counts=True)
    return values[np.argsort(-votes, kind="stable")[:_LAGS]]
