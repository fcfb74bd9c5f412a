"""One line from a melody that passes between parts."""

import numpy as np

from upmt_hf.music.melody.parts import stretch_of
from upmt_hf.music.melody.voice import SAME_ONSET, in_order
from upmt_hf.theory.chroma import steadiest_path

_DOUBT = 0.03  # no single stretch is proof
_LOYALTY = 0.25  # log odds a stretch in favour of the main part
_CHANGE_COST = 3.0
_LEGATO, _RINGS_AFTER = 0.25, 1.0  # quarter notes: a usual overlap, and when a held note may give way to a pickup
_TAKES_TURNS = 0.8  # of a line's notes in the other's rests
_PHRASE = 4  # notes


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
        melody = in_order(np.concatenate([melody, fringe[_in_rests(melody, fringe)]]))
    return melody


def fill_rests(melody: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A melody with the phrases that another line has in its rests.

    Of a line that mostly plays along, such as a harmony or an echo, stray notes are left out.
    """
    fits = _in_rests(melody, other)
    rests = np.searchsorted(melody["start"], other["start"])
    if fits.mean() < _TAKES_TURNS:
        fits &= np.bincount(rests, fits)[rests] >= _PHRASE
    return in_order(np.concatenate([melody, other[fits]]))


def _in_rests(melody: np.ndarray, notes: np.ndarray) -> np.ndarray:
    following = np.searchsorted(melody["start"], notes["start"])
    busy_until = np.append(-np.inf, np.maximum(melody["end"] - _LEGATO, melody["start"] + SAME_ONSET))[following]
    busy_from = np.append(melody["start"], np.inf)[following]
    sounds_until = np.clip(notes["end"] - _LEGATO, notes["start"] + SAME_ONSET, notes["start"] + _RINGS_AFTER)
    return (notes["start"] > busy_until) & (sounds_until < busy_from)
