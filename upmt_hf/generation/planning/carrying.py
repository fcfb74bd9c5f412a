"""The chords that give way under a quote."""

import numpy as np

from upmt_hf.generation import weights
from upmt_hf.music.harmony.fit import CHORD_FRICTION, Fit
from upmt_hf.music.lead import Lead
from upmt_hf.theory.chords import CHORD_TONES, NO_CHORD, moved
from upmt_hf.theory.keys import relative_major
from upmt_hf.theory.metre import STEPS

_TRIADS = np.array([0, 5, 7, 21, 14, 16])  # I, IV, V, vi, ii and iii, as chord codes in C major
_SHARED_TONE = 0.02  # breaks ties toward the chord that is most like the old one
_PASSING = 0.5  # how much a short note off the beat counts

Changes = tuple[tuple[int, int, int], ...]


def carried(
    lead: Lead, fit: Fit, notes: tuple[np.ndarray, np.ndarray, np.ndarray], own: np.ndarray, edges: np.ndarray | None
) -> tuple[Changes, float]:
    """The chord changes that carry a quote, and what they and the friction that remains cost.

    Args:
        lead: The input.
        fit: Its accompaniment.
        notes: The quote's onsets, ends and pitches.
        own: The favorite's chord under each note, in the quote's key.
        edges: The steps at which a chord may give way and return; None keeps the backing as it is.
    """
    onsets, ends, pitches = notes
    passing = (ends - onsets < STEPS) & (onsets % STEPS != 0)
    stress = np.where(passing, _PASSING, 1) / STEPS
    if edges is None or len(edges) < 2:
        friction = fit.friction(onsets, ends)[np.arange(len(onsets)), pitches % 12] @ (stress * (ends - onsets))
        return (), weights.HELD_BACKING * float(friction)

    # A note is judged in pieces, one for each chord that it is held over.
    cuts = np.union1d(np.append(onsets, ends), edges)
    note = np.searchsorted(onsets, cuts[:-1], side="right") - 1
    sounding = (note >= 0) & (cuts[:-1] < ends[note])
    starts, stops, note = cuts[:-1][sounding], cuts[1:][sounding], note[sounding]
    slot = np.searchsorted(edges, starts, side="right") - 1
    amount, classes = stress[note] * (stops - starts), pitches[note] % 12
    as_it_is = fit.friction(starts, stops)[np.arange(len(note)), classes] * amount
    in_slot = slot == np.arange(len(edges) - 1)[:, None]  # (slots, pieces)

    favored = own[note[(in_slot * amount).argmax(axis=1)]]
    triads = moved(_TRIADS, relative_major(lead.tonality.at(onsets[len(onsets) // 2])))
    choices = np.column_stack([np.where(favored == NO_CHORD, triads[0], favored), np.tile(triads, (len(favored), 1))])
    old = lead.harmony.at(edges[:-1])
    price = weights.CHORD_CHANGE + weights.OTHER_CHORD * (choices != favored[:, None])
    price -= _SHARED_TONE * (CHORD_TONES[choices] & CHORD_TONES[old][:, None]).sum(axis=2)
    costs = np.einsum("scp,sp->sc", CHORD_FRICTION[choices][..., classes], in_slot * amount)
    costs += price * np.diff(edges)[:, None] / STEPS
    costs[choices == old[:, None]] = np.inf
    savings = in_slot @ as_it_is - costs.min(axis=1)
    changes = tuple(
        (int(edges[each]), int(edges[each + 1]), int(choices[each, costs[each].argmin()]))
        for each in np.flatnonzero(savings > 0)
    )
    return changes, float(as_it_is.sum() - savings.clip(min=0).sum())
