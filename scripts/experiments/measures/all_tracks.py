"""The paper's four overlaps on all pitched tracks together. `upmt_hf.music.metrics` has them for the melody."""

import numpy as np

from upmt_hf.music.analysis import Analysis
from upmt_hf.music.metrics import Tune, overlapped_area
from upmt_hf.theory.metre import STEPS

Classes = dict[str, tuple[np.ndarray, np.ndarray]]  # for each measure, the class and the step of each event


def _classes(song: Analysis) -> Classes:
    """Notes that are struck together, to a thirty-second note, are one onset."""
    starts, ends, pitches = song.timed(np.flatnonzero(song.song.pitched))
    onsets = np.unique(np.rint(starts * 8)) / 8
    found = {name: (classes, starts) for name, classes in Tune(starts, ends - starts, pitches).features().items()}
    found["d_ioi"] = Tune(onsets, onsets, pitches).features()["d_ioi"], onsets[:-1]
    return {name: (classes, np.rint(times * STEPS)) for name, (classes, times) in found.items()}


def overlaps(output: Analysis, favorite: Analysis) -> dict[str, float]:
    """D_P, D_N, D_D and D_IOI over whole pieces."""
    liked = _classes(favorite)
    return {name: overlapped_area(classes, liked[name][0]) for name, (classes, _) in _classes(output).items()}


def overlaps_by_bar(output: Analysis, source: Analysis) -> dict[str, float]:
    """The same four, as means over the input's bars in which both have notes."""
    before, result = _classes(source), {}
    for name, (new, new_steps) in _classes(output).items():
        old, old_steps = before[name]
        new_bars, old_bars = source.lead.bars.index(new_steps), source.lead.bars.index(old_steps)
        shared = np.intersect1d(new_bars, old_bars)
        areas = [overlapped_area(new[new_bars == bar], old[old_bars == bar]) for bar in shared]
        result[name] = float(np.mean(areas or [0]))
    return result
