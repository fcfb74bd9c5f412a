"""One line from a melody that passes between parts."""

import numpy as np

from upmt_hf.music.melody.parts import stretch_of
from upmt_hf.music.melody.voice import SAME_ONSET, in_order
from upmt_hf.theory.chroma import steadiest_path

_DOUBT = 0.03  # no single stretch is proof
_LOYALTY = 0.25  # log odds a stretch in favour of the main part
_CHANGE_COST = 3.0


def carriers(chances: np.ndarray, main: int) -> np.ndarray:
    """The part that has the melody in each stretch, from (stretches, parts) chances that are NaN where a part rests."""
    nobody = 1 - np.nansum(chances, axis=1, keepdims=True)
    likely = np.where(np.isnan(chances), nobody, chances)
    likely[:, main] = np.nan_to_num(chances[:, main]) + nobody[:, 0]
    scores = np.log(likely + _DOUBT)
    scores[:, main] += _LOYALTY
    # The song starts and ends with the main part, so that a turn at either end costs as much as any other.
    home = np.where(np.arange(chances.shape[1]) == main, 0, -2 * _CHANGE_COST)
    return steadiest_path(np.vstack([home, scores.round(4), home]), _CHANGE_COST)[1:-1]


def join(lines: dict[int, np.ndarray], carrier: np.ndarray) -> np.ndarray:
    """Each line's `TIMED` notes in its own stretches, and its pickups and phrase ends in the others' rests."""
    taken, fringes = [], []
    for part, line in lines.items():
        own = np.pad(carrier == part, 1)
        place = stretch_of(line) + 1
        taken.append(line[own[place]])
        fringes.append(line[~own[place] & (own[place - 1] | own[place + 1])])
    melody = in_order(np.concatenate(taken))
    for fringe in fringes:
        following = np.searchsorted(melody["start"], fringe["start"])
        busy_until = np.append(-np.inf, np.maximum(melody["end"] - 0.25, melody["start"] + SAME_ONSET))[following]
        busy_from = np.append(melody["start"], np.inf)[following]
        fits = (fringe["start"] > busy_until) & (np.maximum(fringe["end"] - 0.25, fringe["start"]) < busy_from)
        melody = in_order(np.concatenate([melody, fringe[fits]]))
    return melody
