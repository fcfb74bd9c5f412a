"""Finding places in times that are in order, such as onsets or bar lines."""

import numpy as np


def latest(starts: np.ndarray, times: np.ndarray | int) -> np.ndarray:
    """For each time, the position of the last start that is not after it; 0 for a time before them all."""
    return np.maximum(np.searchsorted(starts, times, side="right") - 1, 0)


def nearest(starts: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each time, the position of the closest start."""
    return np.searchsorted((starts[1:] + starts[:-1]) / 2, times)


def strictly_increasing(times: np.ndarray) -> np.ndarray:
    """Whole times, each pushed just past the one before where it is not already."""
    order = np.arange(len(times))
    return np.maximum.accumulate(times - order) + order


def members(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The group of each member of groups of these sizes, and its rank there: [2, 1] gives [0, 0, 1] and [0, 1, 0]."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups]
