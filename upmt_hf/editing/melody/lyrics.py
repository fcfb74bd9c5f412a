"""Setting the old words to a new melody: a note of its own for every syllable, in order."""

import numpy as np

from upmt_hf.editing.melody.pairing import Pairing
from upmt_hf.music.analysis import Analysis
from upmt_hf.music.lead import Lead
from upmt_hf.theory.indexing import nearest
from upmt_hf.theory.metre import STEPS

_REACH = 24  # notes on each side of the nearest that a syllable may go to

# Prices, in quarter notes by which a syllable is moved.
_WRONG_STRESS = 3.0  # from a downbeat to the weakest place in a bar, or back
_WRONG_LENGTH = 0.5  # for each doubling of its note's length
_SILENT_OPENING = 8.0  # a line that starts with no syllable
_WRONG_LINE = 30.0  # a syllable that leaves its line
_DISTURBING = 100.0  # moving into or within a line whose rhythm stays
_SHARING = 1000.0  # two syllables on one note, when the notes are too few


def syllable_ticks(source: Analysis, pairing: Pairing, starts: np.ndarray) -> np.ndarray | None:
    """A tick for each of the song's syllables, given the tick of each new note; None if nothing moves.

    Syllables that shared a note still do, and those of a line whose rhythm stays keep their ticks.
    """
    if pairing.in_old_rhythm.all() and (pairing.heirs >= 0).all():
        return None
    is_sung = source.sung_notes >= 0
    if not is_sung.any():
        return None
    sung, owners = np.unique(source.sung_notes[is_sung], return_inverse=True)
    notes = _setting(pairing, sung)
    is_settled = pairing.in_old_rhythm[notes] & (notes == pairing.heirs[sung])
    ticks = np.array([tick for tick, _ in source.song.syllables])
    ticks[is_sung] = np.where(is_settled[owners], ticks[is_sung], starts[notes[owners]])
    # Text that was on no note stays where it is, as far as the order allows.
    latest = np.minimum.accumulate(np.where(is_sung, ticks, ticks.max())[::-1])[::-1]
    return np.maximum.accumulate(np.minimum(ticks, latest))


def _setting(pairing: Pairing, sung: np.ndarray) -> np.ndarray:
    """The new note for the syllable of each of some old notes: the cheapest assignment that keeps their order."""
    old, new = pairing.old, pairing.new
    width = min(2 * _REACH + 1, len(new))
    firsts = (nearest(new.onsets, old.onsets[sung]) - _REACH).clip(0, len(new) - width)
    notes, before = firsts[:, None] + np.arange(width), sung[:, None]

    def octaves_of_length(gaps: np.ndarray) -> np.ndarray:
        return np.log2(gaps.clip(max=2 * STEPS))

    costs = np.abs(new.onsets[notes] - old.onsets[before]) / STEPS
    costs += _WRONG_STRESS * np.abs(new.accents[notes] - old.accents[before])
    costs += _WRONG_LENGTH * np.abs(octaves_of_length(new.gaps)[notes] - octaves_of_length(old.gaps)[before])
    costs -= _SILENT_OPENING * new.line_starts[notes]
    old_phrases, new_phrases = _phrases(old, new)
    costs += _WRONG_LINE * (new_phrases[notes] != old_phrases[before])
    heirs = pairing.heirs[before]
    was_settled = (heirs >= 0) & pairing.in_old_rhythm[heirs]
    costs += _DISTURBING * ((was_settled | pairing.in_old_rhythm[notes]) & (notes != heirs))
    return firsts + _rising_path(costs, np.diff(firsts))


def _phrases(old: Lead, new: Lead) -> tuple[np.ndarray, np.ndarray]:
    """Number the notes of two melodies alike, counting up wherever both start a line at about the same time."""
    before, after = (lead.onsets[[line.start for line in lead.lines]] for lead in (old, new))
    partners = nearest(after, before)
    is_mutual = nearest(before, after)[partners] == np.arange(len(before))
    return (
        np.searchsorted(before[is_mutual][1:], old.onsets, side="right"),
        np.searchsorted(after[partners[is_mutual]][1:], new.onsets, side="right"),
    )


def _rising_path(costs: np.ndarray, slides: np.ndarray) -> np.ndarray:
    """A column for each row, each further on than the last if it can be. Each row starts `slides` columns later."""
    totals, width = costs.copy(), costs.shape[1]
    columns = np.arange(width)
    for row, slide in enumerate(slides.tolist(), 1):
        best = np.minimum.accumulate(totals[row - 1])
        earlier = best.take(columns + slide - 1, mode="clip")
        earlier[0] += np.inf if slide == 0 else 0
        totals[row] += np.minimum(earlier, best.take(columns + slide, mode="clip") + _SHARING)
    path = np.empty(len(costs), int)
    path[-1] = totals[-1].argmin()
    for row in range(len(costs) - 2, -1, -1):
        same = path[row + 1] + slides[row]
        path[row] = (totals[row] + _SHARING * (columns == same))[: same + 1].argmin()
    return path
