"""The paper's metrics, and measures of how well a new melody still fits its song. All lie between 0 and 1."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from upmt_hf.music.analysis import Analysis
from upmt_hf.music.harmony.fit import heard_nearby, rubs
from upmt_hf.music.lead import Lead
from upmt_hf.music.structure.hooks import SHORTEST_HOOK, pattern_places
from upmt_hf.music.structure.repeats import REPEAT_NOTES, windows
from upmt_hf.theory.indexing import members
from upmt_hf.theory.metre import STEPS

PATTERN_LENGTHS = (2, 3, 4, 5)  # intervals, for PS
LENGTH_CLASSES = 32
_CLASSES_A_QUARTER = 8  # so a class is a thirty-second note wide
_HEARD_SHARE = 0.25  # of a melody note, for which a backing note must sound to clash with it


@dataclass(frozen=True, eq=False)
class Tune:
    """A melody's starts and lengths, in quarter notes, and its pitches."""

    starts: np.ndarray
    lengths: np.ndarray
    pitches: np.ndarray

    @classmethod
    def of(cls, source: Analysis | Lead) -> Self:
        """A song's melody as it is played, or a Lead as it lies on the grid."""
        if isinstance(source, Lead):
            return cls(source.onsets / STEPS, source.durations / STEPS, source.pitches)
        starts, ends = source.grid.quarters(source.melody.starts), source.grid.quarters(source.melody.ends)
        return cls(starts, ends - starts, source.lead.pitches)

    def features(self) -> dict[str, np.ndarray]:
        """The class of each note in the four distributions that the paper compares."""
        timed = {"d_d": _length_classes(self.lengths), "d_ioi": _length_classes(np.diff(self.starts))}
        return {"d_p": self.pitches % 12, "d_n": self.pitches} | timed


def _length_classes(quarters: np.ndarray) -> np.ndarray:
    return np.rint(_CLASSES_A_QUARTER * quarters.round(9)).clip(1, LENGTH_CLASSES).astype(int)


def overlapped_area(first: np.ndarray, second: np.ndarray) -> float:
    """The area that the histograms of two lists of classes share."""
    return float(np.minimum(*(np.bincount(each, minlength=128) / max(len(each), 1) for each in (first, second))).sum())


def overlaps(tune: Tune, references: list[Tune]) -> dict[str, float]:
    """D_P, D_N, D_D and D_IOI over whole pieces: pitch class, note, duration and inter-onset interval."""
    features = [reference.features() for reference in references]
    pooled = {name: np.concatenate([each[name] for each in features]) for name in features[0]}
    return {name: overlapped_area(classes, pooled[name]) for name, classes in tune.features().items()}


def overlaps_by_bar(output: Analysis, source: Analysis) -> dict[str, float]:
    """The same four between an output and its input, as means over the bars in which both have notes."""
    bars = [source.lead.bars.index(song.lead.onsets) for song in (output, source)]
    features = [Tune.of(song).features() for song in (output, source)]
    result = {}
    for name in features[0]:
        counts = np.zeros((2, len(source.lead.bars.starts), 128))
        for table, classes, bar in zip(counts, (each[name] for each in features), bars, strict=True):
            np.add.at(table, (bar[: len(classes)], classes), 1)
        shared = counts[:, counts.any(axis=2).all(axis=0)]
        result[name] = _mean((shared / shared.sum(axis=2, keepdims=True)).min(axis=0).sum(axis=1))
    return result


def pattern_similarity(pitches: np.ndarray, favorites: list[np.ndarray], length: int) -> float:
    """PS, Algorithm 4: the share of runs of `length` intervals that occur in a favorite."""
    known = {pattern for favorite in favorites for pattern in pattern_places(favorite, length + 1)}
    return _mean([tuple(run) in known for run in windows(np.diff(pitches), length).tolist()])


def quoted(pitches: np.ndarray, favorites: list[np.ndarray]) -> float:
    """The share of notes inside an eight-note pattern of three or more pitches that a favorite repeats."""
    places = (pattern_places(favorite, SHORTEST_HOOK) for favorite in favorites)
    returning = {pattern for each in places for pattern, starts in each.items() if len(starts) > 1}
    covered = np.zeros(len(pitches), bool)
    for pattern, starts in pattern_places(pitches, SHORTEST_HOOK).items():
        if pattern in returning and len({0, *np.cumsum(pattern).tolist()}) > 2:
            covered[np.add.outer(starts, np.arange(SHORTEST_HOOK))] = True
    return float(covered.mean())


def clash(song: Analysis) -> float:
    """The share of melody time a semitone from the accompaniment, on a pitch class that it does not play itself."""
    tune = Tune.of(song)
    starts, ends, pitches = song.timed(song.backing)
    stops = tune.starts + tune.lengths
    held, struck = _struck_within(tune.starts, stops, starts), _struck_within(starts, ends, tune.starts)
    notes, under = np.hstack([held, struck[::-1]])
    shared = np.minimum(ends[under], stops[notes]) - np.maximum(starts[under], tune.starts[notes])
    is_heard = shared > _HEARD_SHARE * tune.lengths[notes]
    heard = np.zeros((len(tune.pitches), 12), bool)
    heard[notes[is_heard], pitches[under[is_heard]] % 12] = True
    clashing = rubs(heard)[np.arange(len(heard)), tune.pitches % 12]
    return float(np.average(clashing, weights=tune.lengths + 1e-6))


def _struck_within(starts: np.ndarray, ends: np.ndarray, onsets: np.ndarray) -> np.ndarray:
    """Each pair of a note and one of some rising onsets that falls within it, as indices: (2, pairs)."""
    firsts, stops = np.searchsorted(onsets, starts), np.searchsorted(onsets, ends)
    notes, ranks = members(stops - firsts)
    return np.stack([notes, firsts[notes] + ranks])


def form(pitches: np.ndarray, source: Lead) -> float:
    """Where the input has the same eight notes twice, the share of them on which `pitches` agree too; 1 if nowhere."""
    places: dict[bytes, list[int]] = {}
    passages = np.hstack([windows(source.pitches, REPEAT_NOTES), windows(source.gaps[:-1], REPEAT_NOTES - 1)])
    for start, passage in enumerate(passages):
        earlier = places.setdefault(passage.tobytes(), [])
        if not earlier or start - earlier[-1] >= REPEAT_NOTES:
            earlier.append(start)
    agreeing = compared = 0
    runs = windows(pitches - pitches.min(), REPEAT_NOTES)
    for starts in (starts for starts in places.values() if len(starts) > 1):
        counts = np.bincount((runs[starts] * REPEAT_NOTES + range(REPEAT_NOTES)).ravel())
        agreeing += int(counts @ (counts - 1))
        compared += REPEAT_NOTES * len(starts) * (len(starts) - 1)
    return agreeing / compared if compared else 1.0


def transposition(output: Analysis, source: Analysis) -> int:
    """The semitones by which a whole song has moved, told by its accompaniment or else by a passage that it kept."""
    after, before = (np.bincount(each.song.notes["pitch"][each.backing], minlength=128) for each in (output, source))
    if after.any() and before.any():
        return int(np.correlate(after, before, "full").argmax()) - 127
    moves = output.lead.pitches[output.lead.sounding_at(source.lead.onsets)] - source.lead.pitches
    passages = windows(moves, REPEAT_NOTES)
    kept_moves = passages[(passages == passages[:, :1]).all(axis=1), 0]
    return Counter(kept_moves.tolist()).most_common(1)[0][0] if len(kept_moves) else 0


def kept(output: Analysis, source: Analysis, shift: int) -> dict[str, float]:
    """What an output keeps of its input, once a transposition of the whole song by `shift` is undone.

    Returns:
        `off_key`, the share of notes on a pitch class that the input does not use nearby; `form`; `contour`, the
        share of steps in the input's direction; and `changed`, of new pitches.
    """
    pitches, old = output.lead.pitches - shift, source.lead.pitches
    new = pitches[output.lead.sounding_at(source.lead.onsets)]
    in_key = heard_nearby(source, output.lead.onsets / STEPS)[np.arange(len(pitches)), pitches % 12]
    return {
        "off_key": _mean(~in_key),
        "form": form(new, source.lead),
        "contour": _mean(np.sign(np.diff(new)) == np.sign(np.diff(old))),
        "changed": _mean(new != old),
    }


def evaluate(output: Analysis, source: Analysis, favorites: list[Tune], shift: int = 0) -> dict[str, float]:
    """Every measure of an output, given its input, the favorites and how far the whole song was moved."""
    pitches, liked = output.lead.pitches, [favorite.pitches for favorite in favorites]
    return {
        **{f"ps{length}": pattern_similarity(pitches, liked, length) for length in PATTERN_LENGTHS},
        "quoted": quoted(pitches, liked),
        **overlaps(Tune.of(output), favorites),
        "clash": clash(output),
        **kept(output, source, shift),
    }


def _mean(values: np.ndarray | list) -> float:
    return float(np.mean(values)) if len(values) else 0.0
