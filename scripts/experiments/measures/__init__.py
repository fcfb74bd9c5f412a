"""Every measure of one output."""

from functools import lru_cache

import numpy as np

from measures import all_tracks
from measures.hearing import Manners, new_notes, recognition, rise
from measures.likeness import hook_twice, identified, lifted, longest_copy, quoted_in_rhythm, variety
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.metrics import Tune, evaluate, overlaps_by_bar, transposition

__all__ = ["hook_twice", "longest_copy", "measure"]

FIFTH = 7


def measure(output: Analysis, source: Analysis, favorite: Analysis, others: list[Analysis]) -> dict[str, float]:
    """The measures by name. `_input` marks an overlap with the input, bar by bar, and `_all` one of all tracks."""
    melody, liked, shift = output.lead.pitches, favorite.lead.pitches, transposition(output, source)
    favorites = tuple(sorted([favorite, *others], key=lambda song: song.song.file.raw))
    is_new = new_notes(output.lead, [source.lead, favorite.lead])
    return {
        **evaluate(output, source, [Tune.of(favorite)], shift),
        **_suffixed(overlaps_by_bar(output, source), "_input"),
        **_suffixed(all_tracks.overlaps(output, favorite), "_all"),
        **_suffixed(all_tracks.overlaps_by_bar(output, source), "_all_input"),
        **recognition(output.lead, source.lead, favorite.lead),
        "new": float(is_new.mean()),
        "manner": float(_manners(favorites).nearest(output.lead, is_new) == favorites.index(favorite)),
        "rise": rise(output.lead, source.lead),
        "quoted_in_rhythm": quoted_in_rhythm(Tune.of(output), Tune.of(favorite)),
        "longest_copy": longest_copy(melody, liked),
        "hook_twice": hook_twice(output.lead, favorite.lead),
        "lifted": lifted(melody, liked),
        "identified": identified(melody, liked, [other.lead.pitches for other in others]),
        "variety": variety(melody, source.lead.pitches),
        "repeats": float(np.mean(np.diff(melody) == 0)),
        "leaps": float(np.mean(np.abs(np.diff(melody)) > FIFTH)),
        "span": float(np.ptp(melody)),
    }


@lru_cache(2)
def _manners(favorites: tuple[Analysis, ...]) -> Manners:
    return Manners([song.lead for song in favorites])


def _suffixed(measures: dict[str, float], suffix: str) -> dict[str, float]:
    return {name + suffix: value for name, value in measures.items()}
